class Job:
    log = ""


job = Job()


def step():
    job.log += "one more line\n"  # stores


def innocent():
    job.log = job.log[-500:] + "one more line\n"
