// The state that the views share, and the controls around them.

class Page {
    /** @param {Profile} profile @param {FrameChoices} frames */
    constructor(profile, frames) {
        this.profile = profile;
        this.frames = frames;
        this.keys = new FunctionKeys(profile);
        this.threadKeys = threadKeys(profile.threads);
        this.address = new Address(this);
        this.finder = new Search(profile);
        this.darkSystem = matchMedia('(prefers-color-scheme: dark)');
        this.firstEvent = profile.comparisons ? 0 : profile.firstEvent ?? 0;
        /** @type {Scope} */
        this.scope = {event: this.firstEvent, threads: new Set(), from: 0, to: profile.slices};
        this.costs = new Costs(profile, this.scope);
        this.costsKey = [this.firstEvent, 0, profile.slices].join();
        this.palette = new Palette(this.costs);
        this.inverted = false;
        this.focus = 0;
        this.chosen = 0;
        /** @type {number[]} the functions whose lines led to the chosen one */
        this.via = [];
        this.group = -1;
        this.searchProblem = '';
        /** @type {Uint8Array | null} by function; null without a search */
        this.matched = null;
        this.searchBox = /** @type {HTMLInputElement} */ (byId('search'));
        this.eventPicker = /** @type {HTMLSelectElement} */ (byId('event'));
        this.timeline = profile.comparisons ? null : new TimelineView(this);
        this.flame = new FlameView(this);
        this.functions = new FunctionsView(this);
        this.detail = new DetailView(this);
        this.waits = new WaitsView(this);
    }

    start() {
        this.darkSystem.onchange = () => this.switchTheme(this.darkSystem.matches);
        document.body.classList.toggle('comparison', Boolean(this.profile.comparisons));
        describeRecording(this.profile);
        this.frames.connect(this);
        this.connectControls();
        this.connectDivider();
        this.address.start();
    }

    /** @returns {ViewState} */
    state() {
        const {scope, keys, flame, functions, detail, palette, profile: {slices, events}} = this;
        const sort = `${functions.reversed ? '-' : ''}${functions.column}`;
        return {
            frames: this.frames.inAddress,
            event: scope.event === this.firstEvent ? '' : events[scope.event].name,
            time: scope.to - scope.from < slices ? `${scope.from / slices}-${scope.to / slices}` : '',
            threads: [...scope.threads].map((thread) => this.threadKeys[thread]).join('.'),
            search: this.searchBox.value,
            group: palette.groups[this.group]?.label ?? '',
            function: keys.of(this.chosen),
            via: this.via.map((fn) => keys.of(fn)).join('.'),
            tab: detail.tab === detail.firstTab ? '' : detail.tab,
            sort: sort === functions.firstColumn ? '' : sort,
            inverted: this.inverted ? '1' : '',
            focus: keys.of(this.focus),
            zoom: flame.zoomed.steps(keys).join('.'),
            compact: flame.folds.enabled ? '' : '0',
            open: flame.folds.opened.join('.'),
            theme: palette.dark === this.darkSystem.matches ? '' : document.documentElement.dataset.theme ?? '',
            ...this.waits.state(),
        };
    }

    /** The address may have been edited, or be that of another profile. What does not apply is left out.
     * @param {ViewState} state */
    restore(state) {
        const {keys, flame, functions, detail, profile: {slices, events, threads}} = this;
        const list = (/** @type {string} */ key) => state[key] ? state[key].split('.') : [];
        const event = events.findIndex(({name}) => name === state.event);
        const [from, to] = (state.time || '').split('-').map((part) => Math.round(Number(part) * slices));
        const start = clamp(from || 0, 0, slices - 1), wanted = new Set(list('threads'));
        this.scope = {
            event: this.eventPicker.selectedIndex = event < 0 ? this.firstEvent : event,
            threads: new Set([...threads.keys()].filter((thread) => wanted.has(this.threadKeys[thread]))),
            from: start,
            to: clamp(to || slices, start + 1, slices),
        };
        this.useTheme(state.theme ? state.theme === 'dark' : this.darkSystem.matches);
        this.chosen = keys.find(state.function);
        this.via = list('via').map((key) => keys.find(key)).filter(Boolean);
        this.inverted = Boolean(state.inverted);
        this.focus = keys.find(state.focus);
        detail.tab = TABS.includes(state.tab) ? state.tab : detail.firstTab;
        functions.sortBy(state.sort ?? '');
        flame.folds.enabled = state.compact !== '0';
        flame.folds.opened = list('open');
        this.waits.restore(state);
        this.timeline?.rebuild();
        this.updateCosts();
        this.matched = null;
        this.drawCosts(list('zoom'));
        const group = state.group ? this.palette.groups.findIndex(({label}) => label === state.group) : -1;
        if (group >= 0) this.highlightGroup(group, true);
        else if (state.search || this.searchBox.value || this.group >= 0) this.search(state.search ?? '', true);
    }

    connectControls() {
        const {eventPicker, searchBox, profile: {events}} = this;
        eventPicker.append(...events.map(({name}) => make('option', '', name)));
        eventPicker.onchange = () => this.pickEvent(eventPicker.selectedIndex);
        searchBox.oninput = () => {
            this.address.note('typing');
            this.search(searchBox.value);
        };
        searchBox.onblur = () => this.address.gesture = '';
        onKeys(searchBox, {Enter: () => this.flame.element.focus(), Escape: () => {
            this.search('');
            this.flame.element.focus();
        }});
        const clicks = {
            'top-down': () => this.reshape(false, this.focus),
            'bottom-up': () => this.reshape(true, this.focus),
            'focus': () => this.reshape(this.inverted, this.focus === this.chosen ? 0 : this.chosen),
            'unfocus': () => this.reshape(this.inverted, 0),
            'fold': () => this.flame.toggleFolding(),
            'unzoom': () => this.flame.zoom(this.flame.root),
            'leave': () => this.choose(this.via[this.via.length - 1], this.via.slice(0, -1)),
            'clear': () => this.selectAll(),
            'theme': () => this.switchTheme(!this.palette.dark),
            'trust-button': () => openDialog('trust'),
            'help-button': () => openDialog('help'),
        };
        for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
        onKeys(document, {
            '/': () => searchBox.select(),
            'i': () => this.reshape(!this.inverted, this.focus),
            'c': clicks.fold,
            'f': clicks.focus,
            'e': () => this.pickEvent((this.scope.event + 1) % events.length),
            'n': () => this.detail.showNextHottest(),
            't': clicks.theme,
            'h': clicks['trust-button'],
            '?': clicks['help-button'],
            'Escape': () => this.address.undo(),
            ...Object.fromEntries(TABS.map((tab, index) => [index + 1, () => this.detail.open(tab)])),
        });
    }

    connectDivider() {
        let upper = this.profile.waits.hasCauses ? UPPER_WITH_WAITS : 58;
        /** @param {number} percent */
        const resize = (percent) => document.body.style.setProperty('--upper', String(upper = clamp(percent, 5, 95)));
        resize(upper);
        byId('divider').onpointerdown = (press) => drag(press, (event) => {
            const {top} = byId('graph').getBoundingClientRect(), {bottom} = byId('lower').getBoundingClientRect();
            resize(100 * (event.clientY - top) / (bottom - top));
        }, () => {});
        onKeys(byId('divider'), {ArrowUp: () => resize(upper - 10), ArrowDown: () => resize(upper + 10)});
    }

    /** @param {boolean} dark */
    useTheme(dark) {
        this.palette.dark = dark;
        document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    }

    /** @param {boolean} dark */
    switchTheme(dark) {
        this.useTheme(dark);
        this.timeline?.draw();
        this.drawCosts();
    }

    /** @param {number} event */
    pickEvent(event) {
        this.eventPicker.selectedIndex = this.scope.event = event;
        this.timeline?.rebuild();
        this.rescope();
    }

    selectAll() {
        this.scope.threads.clear();
        [this.scope.from, this.scope.to] = [0, this.profile.slices];
        this.rescope();
    }

    /** Call after changing the scope. */
    rescope() {
        this.updateCosts();
        this.drawCosts();
    }

    updateCosts() {
        const {event, threads, from, to} = this.scope, key = [event, from, to, ...threads].join();
        if (key !== this.costsKey) this.costs = new Costs(this.profile, this.scope);
        this.costsKey = key;
    }

    /** @param {string[]} [zoom] the steps to another than the present one */
    drawCosts(zoom) {
        const {costs} = this;
        this.address.note();
        drawSummary(this);
        this.timeline?.showSelection();
        drawLegend(this);
        drawMatches(this);
        this.functions.draw();
        if (!this.chosen || !(costs.total[this.chosen] || costs.old?.total[this.chosen])) {
            this.chosen = this.functions.items[0] ?? 0;
            this.via = [];
        }
        this.functions.showChosen();
        this.detail.draw();
        this.waits.draw();
        this.reshape(this.inverted, this.focus, zoom);
    }

    /** @param {boolean} inverted @param {number} focus @param {string[]} [zoom] */
    reshape(inverted, focus, zoom) {
        this.address.note();
        this.inverted = inverted;
        this.focus = focus;
        byId('top-down').setAttribute('aria-pressed', String(!inverted));
        byId('bottom-up').setAttribute('aria-pressed', String(inverted));
        byId('unfocus').hidden = !focus;
        byId('unfocus').textContent = `× ${shorten(this.profile.names[focus], 36)}`;
        drawEmptiness(this);
        this.flame.rebuild(zoom);
    }

    /** @param {number} fn @param {number[]} via */
    choose(fn, via = []) {
        this.address.note();
        this.via = via;
        this.chosen = fn;
        this.drawChosen();
    }

    drawChosen() {
        this.functions.showChosen();
        this.detail.draw();
        this.flame.draw();
    }

    /** @param {string} text */
    search(text, keepsChosen = false) {
        this.address.note();
        this.searchBox.value = text;
        this.group = -1;
        let isLate = false;
        this.finder.run(text.trim(), (wanted, problem = '') => {
            this.searchProblem = problem;
            this.highlight(wanted, keepsChosen);
            if (isLate) this.address.amend();
        });
        isLate = true;
        if (this.finder.isBusy) drawMatches(this);
    }

    /** @param {number} group */
    highlightGroup(group, keepsChosen = false) {
        this.address.note();
        this.finder.cancel();
        this.searchBox.value = this.searchProblem = '';
        this.group = group;
        this.highlight((fn) => this.palette.groupOf[fn] === group, keepsChosen);
    }

    /** @param {((fn: number) => boolean) | null} wanted @param {boolean} keepsChosen */
    highlight(wanted, keepsChosen) {
        this.matched = wanted && new Uint8Array(this.profile.names.length).map((_, fn) => Number(fn > 0 && wanted(fn)));
        drawMatches(this);
        this.functions.draw();
        const {items} = this.functions;
        if (!keepsChosen && items.length && !items.includes(this.chosen)) [this.chosen, this.via] = [items[0], []];
        if (items.length) this.drawChosen();
        else this.flame.draw();
    }
}

const frameChoices = new FrameChoices(byId('profile').textContent ?? '');

/** Resolves once the page is drawn. */
const ready = unpack(frameChoices.packed).then((profile) => {
    const page = new Page(profile, frameChoices);
    page.start();
    return page;
});
ready.catch((error) => {
    byId('title').textContent = '';
    byId('alert').hidden = false;
    byId('alert').textContent = `The profile cannot be shown. The file may be incomplete, or the browser older than 2023. (${error})`;
});
