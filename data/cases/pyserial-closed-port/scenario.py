"""Try to poll a serial device whose port is not open, and handle the error."""

import serial


def setup():
    return serial.Serial()  # no port is given, so no device is touched


def step(port):
    request = bytes([0x01, 0x03, 0x00, 0x10]) * 8
    try:
        port.write(request)
    except serial.SerialException:
        return
    raise AssertionError("the write should have failed")
