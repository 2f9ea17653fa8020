"""Wrap the process's one botocore session in a boto3 session for a single job. Nothing is sent."""

import os

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

import boto3
import botocore.session


def setup():
    return botocore.session.get_session()


def step(core):
    assert boto3.Session(botocore_session=core, region_name="eu-north-1").region_name
