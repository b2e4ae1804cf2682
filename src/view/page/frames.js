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
        /** @type {number[]} pairs of a node and the weight that it brings */
        this.parts = [];
        /** @type {Frame[] | null} */
        this.made = null;
    }

    /** @param {Costs} costs @param {boolean} inverted @param {number} focus a function, or 0 */
    static root(costs, inverted, focus) {
        const root = new Frame(focus, null, costs, inverted);
        for (const node of focus ? costs.outermost((fn) => fn === focus) : [0])
            root.add(node, costs.nodeTotal[node]);
        return root;
    }

    /** @param {number} node @param {number} weight */
    add(node, weight) {
        this.parts.push(node, weight);
        this.weight += weight;
    }

    /** Heaviest first. */
    children() {
        if (this.made) return this.made;
        const {parts, costs} = this, {nodeSelf, nodeTotal} = costs;
        const {functionOf, parent, end} = costs.profile;
        /** @type {Map<number, Frame>} */
        const byFunction = new Map();
        /** @param {number} node @param {number} weight */
        const visit = (node, weight) => {
            if (!node || !weight) return;
            const fn = functionOf[node];
            let child = byFunction.get(fn);
            if (!child) byFunction.set(fn, child = new Frame(fn, this, costs, this.inverted));
            child.add(node, weight);
        };
        for (let i = 0; i < parts.length; i += 2) {
            const node = parts[i];
            if (!this.inverted)
                for (let child = node + 1; child < end[node]; child = end[child]) visit(child, nodeTotal[child]);
            else if (node)
                visit(parent[node], parts[i + 1]);
            else
                for (let leaf = 1; leaf < nodeSelf.length; leaf++) visit(leaf, nodeSelf[leaf]);
        }
        this.parts = [];
        return this.made = [...byFunction.values()].sort((a, b) => b.weight - a.weight || a.fn - b.fn);
    }

    /** The frames from the root to this one. */
    path() {
        const frames = [];
        for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent) frames.push(frame);
        return frames.reverse();
    }

    /** The frame of this root's tree that is nearest to one of another tree.
     * @param {Frame} other */
    follow(other) {
        /** @type {Frame} */
        let frame = this;
        for (const step of other.path().slice(1)) {
            const next = frame.children().find((child) => child.fn === step.fn);
            if (!next) break;
            frame = next;
        }
        return frame;
    }
}
