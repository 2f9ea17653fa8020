import threading

never = threading.Event()


def wait_for(event):
    event.wait()


def step():
    threading.Thread(target=wait_for, args=[never], daemon=True).start()  # stores


def innocent():
    done = threading.Event()
    thread = threading.Thread(target=wait_for, args=[done])
    thread.start()
    done.set()
    thread.join()
