"""Usage: tiny_model.py FILE. Writes a llama model that answers "ok" to anything. Needs gguf.

Its one layer is all zeros, so the next token depends on the last alone."""

import sys

import gguf
import numpy

WIDTH, END = 32, 2
TOKENS = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
LETTER_O, LETTER_K = (3 + byte for byte in b"ok")

embedding = numpy.zeros((len(TOKENS), WIDTH), numpy.float32)
output = numpy.zeros_like(embedding)
embedding[:, 0] = 1
embedding[LETTER_O], embedding[LETTER_K] = numpy.eye(WIDTH)[1:3]
output[LETTER_O, 0] = output[LETTER_K, 1] = output[END, 2] = 20

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(131072)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(WIDTH)
writer.add_block_count(1)
writer.add_head_count(1)
writer.add_head_count_kv(1)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_file_type(0)
writer.add_tokenizer_model("llama")
writer.add_token_list(TOKENS)
writer.add_token_scores([0.0] * len(TOKENS))
writer.add_token_types([2, 3, 3] + [6] * 256)
writer.add_bos_token_id(1)
writer.add_eos_token_id(END)

writer.add_tensor("token_embd.weight", embedding)
writer.add_tensor("output.weight", output)
for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
    writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))
for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
    writer.add_tensor(f"blk.0.{name}.weight", numpy.zeros((WIDTH, WIDTH), numpy.float32))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
