// The costs of the selected samples. A sample counts once for a function however often it recurses:
// nodes are in preorder, so after counting a node it is enough to skip to the end of its subtree.

/**
 * @typedef {object} Scope
 * @property {number} event
 * @property {Set<number>} threads empty for all
 * @property {number} from the first slice
 * @property {number} to the slice after the last
 */

class Costs {
    /** @param {Profile} profile @param {Scope} scope
     * @param {number[]} [runs] the cells to take the mean of, if not the event's own */
    constructor(profile, scope, runs) {
        const event = profile.events[scope.event];
        this.profile = profile;
        this.isTime = event.isTime;
        this.creditsSource = profile.frames === 'source' && profile.kind.some((value) => value & Kind.SOURCE);
        /** @type {Costs | null} in a comparison, those of the baseline */
        this.old = event.oldRuns && !runs ? new Costs(profile, scope, event.oldRuns) : null;
        this.beyondNoise = new Set(event.beyondNoise);
        this.noise = event.noise ?? [0, 0];
        this.samples = 0;
        this.byStack = new Float64Array(profile.stackNode.length);
        this.nodeSelf = new Float64Array(profile.parent.length);
        this.nodeTotal = new Float64Array(profile.parent.length);
        this.self = new Float64Array(profile.names.length);
        /** Where the samples were taken, even if they count for an interpreted caller. */
        this.taken = new Float64Array(profile.names.length);
        this.total = new Float64Array(profile.names.length);
        runs ??= event.runs ?? [scope.event];
        for (const run of runs) if (run >= 0) this.addCells(profile.cells[run], scope, 1 / runs.length);
        this.addNodes();
        this.whole = this.nodeTotal[0];
    }

    /** @param {Cells} cells @param {Scope} scope @param {number} factor */
    addCells({runThread, runSlice, runLength, stack, samples, weight}, {threads, from, to}, factor) {
        for (let run = 0, start = 0; run < runLength.length; start += runLength[run++]) {
            if (runSlice[run] < from || runSlice[run] >= to) continue;
            if (threads.size && !threads.has(runThread[run])) continue;
            for (let cell = start; cell < start + runLength[run]; cell++) {
                this.byStack[stack[cell]] += weight[cell] * factor;
                this.samples += samples[cell];
            }
        }
    }

    addNodes() {
        const {stackNode, parent, end, functionOf, kind} = this.profile;
        const {byStack, nodeSelf, nodeTotal, self, total} = this;
        for (let stack = 0; stack < byStack.length; stack++) nodeSelf[stackNode[stack]] += byStack[stack];
        nodeTotal.set(nodeSelf);
        for (let node = parent.length - 1; node > 0; node--) {
            nodeTotal[parent[node]] += nodeTotal[node];
            // As in a report, inlined code is the self cost of the function that holds it.
            if (!(kind[functionOf[node]] & Kind.INLINED) || !parent[node]) continue;
            nodeSelf[parent[node]] += nodeSelf[node];
            nodeSelf[node] = 0;
        }
        nodeSelf.forEach((weight, node) => this.taken[functionOf[node]] += weight);
        if (this.creditsSource) this.creditSource();
        const countedTo = new Uint32Array(total.length);
        for (let node = 0; node < parent.length; node++) {
            const fn = functionOf[node];
            self[fn] += nodeSelf[node];
            if (node < countedTo[fn]) continue;
            total[fn] += nodeTotal[node];
            countedTo[fn] = end[node];
        }
    }

    /** Native code is the self cost of the innermost interpreted function above it. */
    creditSource() {
        const {parent, functionOf, kind} = this.profile, {nodeSelf} = this, owner = new Uint32Array(parent.length);
        for (let node = 1; node < parent.length; node++) {
            owner[node] = kind[functionOf[node]] & Kind.SOURCE ? node : owner[parent[node]];
            if (!owner[node] || owner[node] === node) continue;
            nodeSelf[owner[node]] += nodeSelf[node];
            nodeSelf[node] = 0;
        }
    }

    /** The nodes with a cost whose function is wanted, and which lie under no other such node.
     * @param {(fn: number) => boolean} wanted */
    outermost(wanted) {
        const {end, functionOf} = this.profile, nodes = [];
        for (let node = 1; node < end.length;) {
            const hasCost = this.nodeTotal[node] || this.old?.nodeTotal[node];
            if (hasCost && !wanted(functionOf[node])) {
                node++;
                continue;
            }
            if (hasCost) nodes.push(node);
            node = end[node];
        }
        return nodes;
    }

    /** The costs of the calls into and out of a function, heaviest first.
     * @param {number} fn */
    calls(fn) {
        const {parent, end, functionOf} = this.profile;
        /** @param {(caller: number, callee: number) => number} otherEnd 0 for a call to ignore */
        const sum = (otherEnd) => {
            /** @type {Map<number, number>} */
            const weights = new Map(), countedTo = new Uint32Array(this.total.length);
            for (let node = 1; node < parent.length; node++) {
                const other = otherEnd(functionOf[parent[node]], functionOf[node]);
                if (!other || node < countedTo[other] || !this.nodeTotal[node]) continue;
                weights.set(other, (weights.get(other) ?? 0) + this.nodeTotal[node]);
                countedTo[other] = end[node];
            }
            return [...weights].sort((a, b) => b[1] - a[1]);
        };
        return {
            callers: sum((caller, callee) => callee === fn ? caller : 0),
            callees: sum((caller, callee) => caller === fn ? callee : 0),
        };
    }

    /** @param {number} weight */
    percent(weight) {
        return formatPercent(weight, this.whole);
    }

    /** A growth in percent of the old total, as the gate of `diff` measures it.
     * @param {number} growth */
    change(growth) {
        return `${growth < 0 ? '−' : '+'}${formatPercent(Math.abs(growth), this.old?.whole ?? 0)}`;
    }

    /** Whether sampling alone could well have made the change.
     * @param {number} before @param {number} after */
    mayBeNoise(before, after) {
        return (after - before) ** 2 <= (before + after) / 2 * (this.noise[0] + this.noise[1]);
    }

    /** @param {number} before @param {number} after */
    comparison(before, after) {
        return `${this.amount(before)} → ${this.amount(after)}, ${this.change(after - before)} of the old total`;
    }

    /** @param {number} weight */
    amount(weight) {
        return this.isTime ? formatTime(weight) : `${formatCount(weight)} events`;
    }
}
