// Which frames Compact folds: a wide chain of calls that pass nearly all of their cost on would push
// the rest of the flame graph out of sight.

const FOLD = {leastFrames: 3, leastWidth: 0.15, passedOn: 0.97};

class Folds {
    /** @param {FunctionKeys} keys */
    constructor(keys) {
        this.keys = keys;
        this.enabled = true;
        this.hottest = 0;
        /** @type {string[]} for each fold that was opened: its last depth, its length, and a hash of the way to it */
        this.opened = [];
    }

    /** @param {Frame[]} chain */
    open(chain) {
        const last = chain[chain.length - 1];
        this.opened.push(`${last.depth}_${chain.length}_${this.hash(chain[0])}`);
    }

    /** @param {Frame} frame */
    hash(frame) {
        return hashText(frame.steps(this.keys).join()).toString(36);
    }

    /** @param {Frame} frame */
    mayHide(frame) {
        if (!this.enabled || frame.fn === this.hottest || frame.self > (1 - FOLD.passedOn) * frame.weight) return false;
        if (frame.inverted && frame.depth === 1) return false;
        return !this.opened.some((fold) => {
            const [lastDepth, length, hash] = fold.split('_'), firstDepth = Number(lastDepth) - Number(length) + 1;
            if (!(firstDepth >= 0 && frame.depth >= firstDepth && frame.depth <= Number(lastDepth))) return false;
            const first = frame.path()[firstDepth];
            return first && this.hash(first) === hash;
        });
    }

    /** The frames from `first` on that fold into one box, or null.
     * @param {Frame} first */
    chainFrom(first) {
        const chain = [];
        for (let frame = first, next; this.mayHide(frame); frame = next) {
            next = frame.children()[0];
            if (!next || next.weight < FOLD.passedOn * first.weight) break;
            chain.push(frame);
        }
        return chain.length >= FOLD.leastFrames ? chain : null;
    }

    /** The rows for the way to a zoomed frame, each of one frame or a fold. The root and the last two stay.
     * @param {Frame[]} path */
    rowsOf(path) {
        const hidden = path.map((frame, index) => index > 0 && index < path.length - 2 && this.mayHide(frame));
        /** @type {Frame[][]} */
        const runs = [];
        path.forEach((frame, index) => {
            if (hidden[index] && hidden[index - 1]) runs[runs.length - 1].push(frame);
            else runs.push([frame]);
        });
        return runs.flatMap((run) => run.length >= FOLD.leastFrames ? [run] : run.map((frame) => [frame]));
    }
}
