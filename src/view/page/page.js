// The state that the views share, and the controls around them.

class Page {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        /** @type {Scope} */
        this.scope = {event: profile.firstEvent ?? 0, threads: new Set(), from: 0, to: profile.slices};
        this.costs = new Costs(profile, this.scope);
        this.palette = new Palette(this.costs);
        this.inverted = false;
        this.focus = 0;
        this.chosen = 0;
        /** @type {Uint8Array | null} by function; null without a search */
        this.matched = null;
        this.searchBox = /** @type {HTMLInputElement} */ (byId('search'));
        this.eventPicker = /** @type {HTMLSelectElement} */ (byId('event'));
        this.timeline = new TimelineView(this);
        this.flame = new FlameView(this);
        this.functions = new FunctionsView(this);
        this.detail = new DetailView(this);
        this.waits = new WaitsView(this);
    }

    start() {
        const darkSystem = matchMedia('(prefers-color-scheme: dark)');
        darkSystem.onchange = () => this.switchTheme(darkSystem.matches);
        this.useTheme(darkSystem.matches);
        describeRecording(this.profile);
        this.connectControls();
        this.connectDivider();
        this.timeline.rebuild();
        this.drawCosts();
    }

    connectControls() {
        const {eventPicker, searchBox, profile: {events}} = this;
        eventPicker.append(...events.map(({name}) => make('option', '', name)));
        eventPicker.selectedIndex = this.scope.event;
        eventPicker.onchange = () => this.pickEvent(eventPicker.selectedIndex);
        searchBox.oninput = () => this.search(searchBox.value);
        onKeys(searchBox, {Enter: () => this.flame.element.focus(), Escape: () => {
            this.search('');
            this.flame.element.focus();
        }});
        const clicks = {
            'top-down': () => this.reshape(false, this.focus),
            'bottom-up': () => this.reshape(true, this.focus),
            'focus': () => this.reshape(this.inverted, this.focus === this.chosen ? 0 : this.chosen),
            'unfocus': () => this.reshape(this.inverted, 0),
            'fold': () => this.flame.fold(!this.flame.folding),
            'unzoom': () => this.flame.zoom(this.flame.root),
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
            'Escape': () => this.stepBack(),
            ...Object.fromEntries(TABS.map((tab, index) => [index + 1, () => this.detail.open(tab)])),
        });
    }

    connectDivider() {
        let upper = this.waits.shown ? UPPER_WITH_WAITS : 58;
        /** @param {number} percent */
        const resize = (percent) => document.body.style.setProperty('--upper', String(upper = clamp(percent, 5, 95)));
        byId('divider').onpointerdown = (press) => drag(press, (event) => {
            const {top} = byId('graph').getBoundingClientRect(), {bottom} = byId('lower').getBoundingClientRect();
            resize(100 * (event.clientY - top) / (bottom - top));
        }, () => {});
        onKeys(byId('divider'), {ArrowUp: () => resize(upper - 10), ArrowDown: () => resize(upper + 10)});
    }

    stepBack() {
        if (this.flame.zoomed !== this.flame.root) this.flame.zoom(this.flame.root);
        else if (this.focus) this.reshape(this.inverted, 0);
        else if (this.matched) this.search('');
        else this.selectAll();
    }

    /** @param {boolean} dark */
    useTheme(dark) {
        this.palette.dark = dark;
        document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    }

    /** @param {boolean} dark */
    switchTheme(dark) {
        this.useTheme(dark);
        this.timeline.draw();
        this.drawCosts();
    }

    /** @param {number} event */
    pickEvent(event) {
        this.eventPicker.selectedIndex = this.scope.event = event;
        this.scope.threads.clear();
        this.timeline.rebuild();
        this.rescope();
    }

    selectAll() {
        this.scope.threads.clear();
        [this.scope.from, this.scope.to] = [0, this.profile.slices];
        this.rescope();
    }

    /** Call after changing the scope. */
    rescope() {
        this.costs = new Costs(this.profile, this.scope);
        this.drawCosts();
    }

    drawCosts() {
        const {costs, scope, profile: {duration, slices}} = this;
        const span = scope.to - scope.from < slices
            ? `from ${formatTime(duration * scope.from / slices, 4)} to ${formatTime(duration * scope.to / slices, 4)}`
            : `in ${formatTime(duration)}`;
        const chosen = scope.threads.size, all = this.profile.threads.length;
        const threads = chosen && chosen < all ? ` in ${formatCount(chosen)} of ${formatCount(all)} threads` : '';
        const filter = this.profile.selection ? ` · ${this.profile.selection}` : '';
        byId('summary').textContent =
            `${formatCount(costs.samples)} samples${threads} · ${costs.amount(costs.whole)}${duration ? ` ${span}` : ''}${filter}`;
        this.timeline.showSelection();
        this.drawLegend();
        this.drawMatches();
        this.functions.draw();
        if (!costs.total[this.chosen] || !this.chosen) this.chosen = this.functions.list.items[0] ?? 0;
        this.functions.showChosen();
        this.detail.draw();
        this.waits.draw();
        this.reshape(this.inverted, this.focus);
    }

    /** @param {boolean} inverted @param {number} focus */
    reshape(inverted, focus) {
        this.inverted = inverted;
        this.focus = focus;
        byId('top-down').setAttribute('aria-pressed', String(!inverted));
        byId('bottom-up').setAttribute('aria-pressed', String(inverted));
        byId('unfocus').hidden = !focus;
        byId('unfocus').textContent = `× ${this.profile.names[focus]}`;
        this.flame.rebuild();
    }

    /** @param {number} fn */
    choose(fn) {
        this.chosen = fn;
        this.functions.showChosen();
        this.detail.draw();
        this.flame.draw();
    }

    /** @param {string} text */
    search(text) {
        const {names, modules, module} = this.profile, matches = matcher(text.trim());
        const moduleMatches = modules.map(matches);
        this.searchBox.value = text;
        this.highlight(text.trim() ? (fn) => moduleMatches[module[fn]] || matches(names[fn]) : null);
    }

    /** @param {((fn: number) => boolean) | null} wanted */
    highlight(wanted) {
        this.matched = wanted && new Uint8Array(this.profile.names.length).map((_, fn) => Number(fn > 0 && wanted(fn)));
        this.drawMatches();
        this.functions.draw();
        const {items} = this.functions.list;
        this.choose(items.includes(this.chosen) ? this.chosen : items[0] ?? this.chosen);
    }

    drawMatches() {
        const {costs, matched} = this;
        const weight = matched && costs.outermost((fn) => matched[fn] > 0).reduce((sum, node) => sum + costs.nodeTotal[node], 0);
        byId('matches').textContent = weight === null ? '' : `${costs.percent(weight)} matched`;
    }

    drawLegend() {
        const {palette, costs} = this, weights = palette.groups.map(() => 0);
        costs.taken.forEach((weight, fn) => weights[palette.groupOf[fn]] += weight);
        const shown = [...weights.keys()].filter((group) => palette.groups[group].label && weights[group] > costs.whole / 200);
        byId('legend').replaceChildren(...shown.sort((a, b) => weights[b] - weights[a]).map((group) => {
            const button = make('button', '', palette.swatch(group),
                `${palette.groups[group].label} ${Math.round(100 * weights[group] / costs.whole)}%`);
            button.title = 'Its share of self cost. Click to highlight it, Esc to stop.';
            button.onclick = () => {
                this.searchBox.value = '';
                this.highlight((fn) => palette.groupOf[fn] === group);
            };
            return button;
        }));
    }
}

/** Ignores case. An expression that is not valid yet counts as plain text.
 * @param {string} text @returns {(name: string) => boolean} */
function matcher(text) {
    const lower = text.toLowerCase(), source = /^\/(.+)\/$/.exec(text)?.[1];
    try {
        const expression = source && new RegExp(source, 'i');
        if (expression) return (name) => expression.test(name);
    } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
    }
    return (name) => name.toLowerCase().includes(lower);
}

/** @param {string} id */
function openDialog(id) {
    /** @type {HTMLDialogElement} */ (byId(id)).showModal();
}

/** @param {Profile} profile */
function describeRecording({title, trust, origin, warnings}) {
    document.title = `${title} · sonde`;
    byId('title').textContent = byId('title').title = title;
    const button = byId('trust-button');
    button.textContent = warnings.length ? `⚠ ${warnings.length} warning${warnings.length > 1 ? 's' : ''}` : '✓ Healthy recording';
    button.classList.toggle('doubtful', warnings.length > 0);
    byId('alert').hidden = !warnings.length;
    byId('alert').textContent = warnings[0] ?? '';
    /** @param {string} text */
    const factList = (text) => make('dl', '', ...[...text.matchAll(/^(.*?) {2,}(.*)$/gm)]
        .flatMap(([, label, value]) => [make('dt', '', label), make('dd', '', value)]));
    byId('trust-body').append(make('h2', '', 'How far it can be trusted'), factList(trust),
        make('h2', '', 'Where it comes from'), factList(origin));
}

const frameChoices = new FrameChoices(byId('profile').textContent ?? '');

/** Resolves once the page is drawn. */
const ready = unpack(frameChoices.packed).then((profile) => {
    const page = new Page(profile);
    page.start();
    frameChoices.connect(page);
    return page;
});
ready.catch((error) => {
    byId('alert').hidden = false;
    byId('alert').textContent = `The profile cannot be shown. The file may be incomplete, or the browser older than 2023. (${error})`;
});
