import os


def step():
    os.open(os.devnull, os.O_RDONLY)  # stores


def innocent():
    os.close(os.open(os.devnull, os.O_RDONLY))
