// Unpacks what html_pack.c wrote. docs/internals/page.md describes the layout.

/**
 * @typedef {{name: string, pid: number, tid: number}} Thread
 * @typedef {{name: string, isTime: boolean, runs?: number[], oldRuns?: number[], beyondNoise?: number[],
 *            noise?: number[]}} PageEvent
 *     a comparison has the index of each run's cells, or -1 for a run without samples,
 *     the functions whose self cost changed by more than noise explains,
 *     and for each side the square of the sampling noise that a unit of cost brings
 * @typedef {[address: string, text: string, afterGap: number, file: number, line: number,
 *            frames: number[]]} Instruction `file` is -1 if unknown; sampled ones have their functions in `frames`
 * @typedef {{owner: number, failure: string | null, linesRemedy: string, instructions: Instruction[]}} Listing
 *
 * @typedef {object} Description
 * @property {string} title
 * @property {string} trust lines of a label, two or more spaces and a value
 * @property {string} origin likewise
 * @property {string[]} warnings
 * @property {number} duration in nanoseconds
 * @property {number} slices the number of equal spans that the duration is cut into
 * @property {PageEvent[]} events
 * @property {PageEvent[]} [comparisons] of `diff`; they take the place of the events
 * @property {number} [firstEvent]
 * @property {string | null} selection
 * @property {Thread[]} threads
 * @property {{pid: number, label: string, command: string}[]} processes those whose arguments are known
 * @property {string[]} modules
 * @property {string[]} names by function; function 0 is the root
 * @property {string} frames as --frames takes it
 * @property {boolean} hasSource
 * @property {Waits} waits
 * @property {Listing[]} listings
 * @property {number[]} sites a file and a line for each
 * @property {[path: string, remark: string][]} files
 * @property {Record<string, string | undefined>} lines source text by "FILE:LINE"
 *
 * @typedef {object} Cells One event's samples. A run holds the cells of one thread in one slice.
 * @property {Uint32Array} runThread
 * @property {Uint32Array} runSlice
 * @property {Uint32Array} runLength
 * @property {Uint32Array} stack
 * @property {Uint32Array} samples
 * @property {Float64Array} weight
 *
 * @typedef {object} Columns Nodes are in preorder, so the subtree of n is n to end[n] - 1.
 * @property {Uint32Array} module by function
 * @property {Uint32Array} kind by function
 * @property {Uint32Array} functionOf by node
 * @property {Uint32Array} siteOf by node: its line, numbered from 1, or 0
 * @property {Uint32Array} parent by node
 * @property {Uint32Array} end by node
 * @property {Uint32Array} stackNode
 * @property {Uint32Array} stackInstruction numbered from 1 through all listings, or 0
 * @property {Uint32Array} stackWait numbered from 1, or 0; empty if there are no waits
 * @property {Cells[]} cells by event
 *
 * @typedef {Description & Columns} Profile
 */

/** A function's kind, as in html_pack.h. INLINED or SOURCE is added to one of the others. */
const Kind = {USER: 0, KERNEL: 1, JIT: 2, MARKER: 3, BLOCKED: 4, RUNNABLE: 5, PLAIN: 7, INLINED: 8, SOURCE: 16};

class Reader {
    /** @param {Uint8Array} bytes */
    constructor(bytes) {
        this.bytes = bytes;
        this.at = 0;
    }

    number() {
        let value = 0;
        for (let scale = 1; ; scale *= 128) {
            const byte = this.bytes[this.at++];
            value += (byte & 127) * scale;
            if (!(byte & 128)) return value;
        }
    }

    /** @template {Uint32Array | Float64Array} T @param {T} array */
    fill(array) {
        for (let i = 0; i < array.length; i++) array[i] = this.number();
        return array;
    }

    column() {
        return this.fill(new Uint32Array(this.number()));
    }

    /** @returns {Description} */
    description() {
        const size = this.number();
        return JSON.parse(new TextDecoder().decode(this.bytes.subarray(this.at, this.at += size)));
    }
}

/** @param {Uint32Array} climbs how far above the previous node each node's parent is */
function linkNodes(climbs) {
    const parent = new Uint32Array(climbs.length);
    const end = new Uint32Array(climbs.length).fill(climbs.length);
    for (let node = 1; node < climbs.length; node++) {
        let above = node - 1;
        for (let steps = climbs[node]; steps; steps--) {
            end[above] = node;
            above = parent[above];
        }
        parent[node] = above;
    }
    return {parent, end};
}

/** Turns differences into values.
 * @param {Uint32Array} column */
function accumulate(column) {
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
    return column;
}

/** @param {Reader} reader @returns {Cells} */
function readCells(reader) {
    const runThread = reader.column(), runSlice = reader.column(), runLength = reader.column();
    const stack = reader.column(), samples = reader.column();
    const weight = reader.fill(new Float64Array(reader.number()));
    let start = 0;
    for (const length of runLength) accumulate(stack.subarray(start, start += length));
    return {runThread, runSlice, runLength, stack, samples, weight};
}

/** @param {string} base64 @returns {Promise<Profile>} */
async function unpack(base64) {
    const text = atob(base64), packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    // @ts-ignore TypeScript 4 does not know DecompressionStream.
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate'));
    const reader = new Reader(new Uint8Array(await new Response(stream).arrayBuffer()));
    const description = reader.description();
    return {
        ...description,
        events: description.comparisons ?? description.events,
        module: reader.column(),
        kind: reader.column(),
        functionOf: reader.column(),
        siteOf: reader.column(),
        ...linkNodes(reader.column()),
        stackNode: accumulate(reader.column()),
        stackInstruction: reader.column(),
        stackWait: reader.column(),
        cells: description.events.map(() => readCells(reader)),
    };
}
