import os

handles = []


def step():
    handles.append(open(os.devnull))  # stores  # noqa: SIM115


def innocent():
    step()
    handles.pop().close()
