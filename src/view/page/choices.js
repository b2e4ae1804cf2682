// A page of an interpreted program holds a profile for each choice of frames. Only one is unpacked,
// so another is shown by loading the page again, with the choice and the scope in its address.

class FrameChoices {
    /** @param {string} payload one profile, or NAME:PROFILE for each, with the first to open on */
    constructor(payload) {
        const parts = payload.split(' ').map((part) => part.split(':'));
        this.names = parts.length > 1 ? parts.map(([name]) => name) : [];
        this.kept = new URLSearchParams(location.hash.slice(1));
        this.index = Math.max(this.names.indexOf(this.kept.get('frames') ?? ''), 0);
        this.packed = parts[this.index].slice(-1)[0];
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
        if (this.kept.has('to')) this.restore(page);
    }

    /** @param {string} frames @param {Page} page */
    show(frames, {scope, profile, searchBox, palette, inverted}) {
        if (frames === this.names[this.index]) return;
        const state = {frames, event: scope.event, from: scope.from / profile.slices, to: scope.to / profile.slices,
            threads: [...scope.threads], search: searchBox.value, dark: palette.dark, inverted};
        const fields = new URLSearchParams(Object.entries(state).map(([key, value]) => [key, String(value)]));
        history.replaceState(null, '', `#${fields}`);
        location.reload();
    }

    /** The address may have been edited.
     * @param {Page} page */
    restore(page) {
        const {scope, profile: {slices, events, threads}} = page, {kept} = this;
        /** @param {string} key @param {number} scale @param {number} least @param {number} most */
        const number = (key, scale, least, most) => clamp(Math.round(Number(kept.get(key)) * scale) || 0, least, most);
        page.inverted = kept.get('inverted') === 'true';
        page.useTheme(kept.get('dark') === 'true');
        page.pickEvent(number('event', 1, 0, events.length - 1));
        scope.from = number('from', slices, 0, slices - 1);
        scope.to = number('to', slices, scope.from + 1, slices);
        for (const thread of kept.get('threads')?.match(/\d+/g) ?? [])
            if (Number(thread) < threads.length) scope.threads.add(Number(thread));
        page.rescope();
        page.search(kept.get('search') ?? '');
    }
}
