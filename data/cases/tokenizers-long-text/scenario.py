"""Tokenize one new document with a BPE model that does not split on spaces."""

import itertools

from tokenizers import Tokenizer, models

documents = itertools.count()


def setup():
    return Tokenizer(models.BPE({sign: rank for rank, sign in enumerate("0123456789 ")}, []))


def step(tokenizer):
    assert tokenizer.encode(f"{next(documents):09d} " * 200).ids
