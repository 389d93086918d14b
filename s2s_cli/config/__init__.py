"""What a config may say, how it is read, and what fills its gaps."""
