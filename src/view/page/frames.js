// The flame graph's tree. A frame merges nodes of the profile, and its children are made when they
// are first drawn, so that inverting or focusing costs only what is wide enough to see.

class Frame {
    /** @param {number} fn @param {Frame | null} parent @param {Costs} costs @param {boolean} inverted */
    constructor(fn, parent, costs, inverted) {
        this.fn = fn;
        this.parent = parent;
        this.costs = costs;
        this.inverted = inverted;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.weight = 0;
        this.oldWeight = 0;
        /** The part of the weight that is self cost here. */
        this.self = 0;
        /** For the frame that stands for its parent's small children: the rank of the first. */
        this.restFrom = -1;
        /** For one that stands for those of them that have one colour: the palette's group. */
        this.group = -1;
        /** @type {Frame | null} */
        this.lastRest = null;
        /** @type {Frame[] | null} */
        this.groups = null;
        /** @type {number[]} triples of a node, and the weight and old weight that it brings */
        this.parts = [];
        /** @type {Frame[] | null} */
        this.made = null;
    }

    /** @param {Costs} costs @param {boolean} inverted @param {number} focus a function, or 0 */
    static root(costs, inverted, focus) {
        const root = new Frame(focus, null, costs, inverted);
        for (const node of focus ? costs.outermost((fn) => fn === focus) : [0])
            root.add(node, costs.nodeTotal[node], costs.old?.nodeTotal[node] ?? 0);
        return root;
    }

    /** @param {number} node @param {number} weight @param {number} oldWeight */
    add(node, weight, oldWeight) {
        this.parts.push(node, weight, oldWeight);
        this.weight += weight;
        this.oldWeight += oldWeight;
        if (!this.inverted) this.self += this.costs.nodeSelf[node];
    }

    /** Heaviest first. */
    children() {
        if (this.made) return this.made;
        const {parts, costs} = this, {nodeSelf, nodeTotal, old} = costs;
        const {functionOf, parent, end} = costs.profile;
        /** @type {Map<number, Frame>} */
        const byFunction = new Map();
        /** @param {number} node @param {number} weight */
        const visit = (node, weight, oldWeight = 0) => {
            if (!node || !(weight || oldWeight)) return;
            const fn = functionOf[node];
            let child = byFunction.get(fn);
            if (!child) byFunction.set(fn, child = new Frame(fn, this, costs, this.inverted));
            child.add(node, weight, oldWeight);
        };
        for (let i = 0; i < parts.length; i += 3) {
            const node = parts[i];
            if (!this.inverted)
                for (let child = node + 1; child < end[node]; child = end[child]) visit(child, nodeTotal[child], old?.nodeTotal[child]);
            else if (node)
                visit(parent[node], parts[i + 1], parts[i + 2]);
            else
                for (let leaf = 1; leaf < nodeSelf.length; leaf++) visit(leaf, nodeSelf[leaf], old?.nodeSelf[leaf]);
        }
        this.parts = [];
        return this.made = [...byFunction.values()].filter(({weight}) => weight).sort((a, b) => b.weight - a.weight || a.fn - b.fn);
    }

    get isRest() {
        return this.restFrom >= 0 || this.group >= 0;
    }

    /** @param {Frame[]} frames some of the children */
    holderOf(frames) {
        const holder = new Frame(0, this, this.costs, this.inverted);
        holder.made = frames;
        for (const {weight, oldWeight} of frames) {
            holder.weight += weight;
            holder.oldWeight += oldWeight;
        }
        return holder;
    }

    /** One frame that holds the children from a rank on.
     * @param {number} rank */
    rest(rank) {
        if (this.lastRest?.restFrom === rank) return this.lastRest;
        return this.lastRest = Object.assign(this.holderOf(this.children().slice(rank)), {restFrom: rank});
    }

    /** A frame for the children of each group, heaviest first.
     * @param {Uint32Array} groupOf by function */
    byGroup(groupOf) {
        const children = this.children();
        return this.groups ??= [...new Set(children.map(({fn}) => groupOf[fn]))]
            .map((group) => Object.assign(this.holderOf(children.filter(({fn}) => groupOf[fn] === group)), {group}))
            .sort((a, b) => b.weight - a.weight);
    }

    /** The frames from the root to this one. */
    path() {
        const frames = [];
        for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent) frames.push(frame);
        return frames.reverse();
    }

    /** The way from the root to this frame, in words that hold for another tree too.
     * @param {FunctionKeys} keys */
    steps(keys) {
        return this.path().slice(1).map(({fn, restFrom, group}) => keys.of(fn) || (group < 0 ? `_${restFrom}` : `-${group}`));
    }

    /** The frame that as many of the steps lead to as still apply.
     * @param {string[]} steps @param {FunctionKeys} keys @param {Uint32Array} groupOf */
    follow(steps, keys, groupOf) {
        /** @type {Frame} */
        let frame = this;
        for (const step of steps) {
            const fn = keys.find(step), rank = Number(/^_(\d+)$/.exec(step)?.[1]), children = frame.children();
            let next = children.find((child) => child.fn === fn);
            if (rank < children.length) next = frame.rest(rank);
            else if (frame.restFrom >= 0 && !next) next = frame.byGroup(groupOf).find(({group}) => `-${group}` === step);
            if (!next) break;
            frame = next;
        }
        return frame;
    }
}
