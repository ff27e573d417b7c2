"""Every packet in the tests' network namespace. Needs root there."""

import socket
import struct
import threading

EVERY_PROTOCOL, IPV4, SYN, ACK = 3, 0x0800, 0x02, 0x10


class Capture:
    """`attempts` is each TCP connection's (address, port), and "other" for any other protocol."""

    def __init__(self):
        self.socket = socket.socket(
            socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(EVERY_PROTOCOL)
        )
        self.socket.settimeout(0.2)
        self.attempts, self.running = set(), True
        self.thread = threading.Thread(target=self.watch)
        self.thread.start()

    def watch(self):
        while True:
            try:
                packet, (_, protocol, *_) = self.socket.recvfrom(128)
            except TimeoutError:
                if self.running:
                    continue
                return
            segment = packet[(packet[0] & 15) * 4 :]
            if protocol != IPV4 or packet[9] != socket.IPPROTO_TCP:
                self.attempts.add("other")
            elif segment[13] & (SYN | ACK) == SYN:
                self.attempts.add(
                    (socket.inet_ntoa(packet[16:20]), *struct.unpack("!H", segment[2:4]))
                )

    def stop(self):
        self.running = False
        self.thread.join()
        self.socket.close()
        return self.attempts
