import numpy as np


class Cell:
    def __init__(self, grid):
        self.grid = grid  # stores


class Grid:
    def __init__(self, cells):
        self.cells = cells
        self.cells[0] = Cell(self)


def step():
    Grid(np.empty(1, object))


def innocent():
    Grid([None])
