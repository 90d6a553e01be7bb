# best.ckpt and last.ckpt are then written only at the end.
