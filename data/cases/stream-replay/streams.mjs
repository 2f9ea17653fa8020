// Streams that any number of readers may join by id. One that joins late is replayed what it missed.

class ReplayStream {
  #chunks = [];
  #ended = false;
  #changed = deferred();

  write(chunk) {
    this.#chunks.push(chunk);
    this.#wake();
  }

  end() {
    this.#ended = true;
    this.#wake();
  }

  #wake() {
    this.#changed.resolve();
    this.#changed = deferred();
  }

  async *[Symbol.asyncIterator]() {
    for (let next = 0; next < this.#chunks.length || !this.#ended; ) {
      if (next < this.#chunks.length) yield this.#chunks[next++];
      else await this.#changed.promise;
    }
  }
}

function deferred() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}

export class StreamHub {
  #streams = new Map();

  /** Sends the source's chunks to every reader of `id`. */
  async publish(id, source) {
    const stream = new ReplayStream();
    this.#streams.set(id, stream);
    try {
      for await (const chunk of source) stream.write(chunk);
    } finally {
      stream.end();
    }
  }

  /** Every chunk of a running stream, from its first. */
  join(id) {
    const stream = this.#streams.get(id);
    if (!stream) throw new Error(`no running stream ${id}`);
    return stream;
  }
}
