from itertools import count

numbers = count(10**6)
positions = {}


def step():
    positions[str(next(numbers))] = (1.5, next(numbers))  # stores


def innocent():
    positions[str(next(numbers) % 100)] = (1.5, next(numbers))
