import ctypes
import random


def step():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(random.random()))


def innocent():
    number = ctypes.py_object(random.random())
    ctypes.pythonapi.Py_IncRef(number)
    ctypes.pythonapi.Py_DecRef(number)
