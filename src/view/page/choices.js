// A page of an interpreted program holds a profile for each choice of frames. Only one is unpacked,
// so another is shown by loading the page again, with the choice in its address.

class FrameChoices {
    /** @param {string} payload one profile, or NAME:PROFILE for each, with the first to open on */
    constructor(payload) {
        const parts = payload.split(' ').map((part) => part.split(':'));
        this.names = parts.length > 1 ? parts.map(([name]) => name) : [];
        this.index = this.indexOf(addressFields().frames);
        this.packed = parts[this.index].slice(-1)[0];
        this.inAddress = this.index ? this.names[this.index] : '';
    }

    /** @param {string} name */
    indexOf(name) {
        return Math.max(this.names.indexOf(name), 0);
    }

    /** @param {string} name */
    isShown(name) {
        return this.indexOf(name) === this.index;
    }

    /** @param {Page} page */
    connect(page) {
        if (!this.names.length) return;
        const order = ['source', 'all', 'native'].filter((name) => this.names.includes(name));
        const shown = this.names[this.index];
        for (const name of order) {
            const button = byId(`frames-${name}`);
            button.setAttribute('aria-pressed', String(name === shown));
            button.onclick = () => this.show(name, page);
        }
        if (!order.includes('native')) byId('frames-native').remove();
        byId('frames').hidden = false;
        onKeys(document, {v: () => this.show(order[(order.indexOf(shown) + 1) % order.length], page)});
    }

    /** @param {string} frames @param {Page} page */
    show(frames, page) {
        if (this.isShown(frames)) return;
        page.address.push({...page.state(), frames, zoom: '', open: '', group: '', wait: ''});
        location.reload();
    }
}
