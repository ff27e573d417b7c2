"""A session bus with a notification server on it."""

import subprocess
import threading

from jeepney import DBusAddress, HeaderFields, MessageType, new_method_return, new_signal
from jeepney.bus_messages import message_bus
from jeepney.io.threading import ReceiveStopped, open_dbus_connection

NAME = "org.freedesktop.Notifications"
POLICY = '<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>'


class Desktop:
    """`shown` has each notification's (summary, body, actions); its id is its place, from 1."""

    def __init__(self, user):
        address = user.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={user.home}/bus"
        rules = f'<listen>{address}</listen><policy context="default">{POLICY}</policy>'
        file = user.write("bus.conf", f"<busconfig><type>session</type>{rules}</busconfig>")
        command = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={file}"]
        self.bus = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.bus.stdout.readline()

        self.shown, self.closed = [], []
        self.connection = open_dbus_connection(address)
        self.connection.send(message_bus.RequestName(NAME))
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        try:
            while message := self.connection.receive():
                if message.header.message_type != MessageType.method_call:
                    continue
                if message.header.fields[HeaderFields.member] == "Notify":
                    self.shown.append(message.body[3:6])
                    self.connection.send(new_method_return(message, "u", (len(self.shown),)))
                else:
                    self.closed.append(message.body[0])
                    self.connection.send(new_method_return(message))
        except ReceiveStopped:
            pass

    def click(self, number, action):
        source = DBusAddress("/org/freedesktop/Notifications", interface=NAME)
        self.connection.send(new_signal(source, "ActionInvoked", "us", (number, action)))

    def stop(self):
        self.connection.interrupt()
        self.thread.join()
        self.connection.close()
        self.bus.terminate()
        self.bus.wait()
