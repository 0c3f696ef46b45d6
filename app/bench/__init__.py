"""The benchmark. Every rate is the size of a file, and every PSNR comes from decoding that file."""
