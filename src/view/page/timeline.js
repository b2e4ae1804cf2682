// Each thread's activity over time, and the selection of threads and time.

const ALL_THREADS = -1;

class TimelineView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.element = byId('timeline');
        this.list = new GrowingList(byId('tracks'), byId('tracks'), 24, (thread) => this.makeTrack(thread));
        /** @type {Map<number, {weight: number, selected: number, runs: number[]}>} runs are pairs of a run and its first cell */
        this.tracks = new Map();
        this.width = 0;
        this.runWeights = new Float64Array();
        this.processes = new Map(page.profile.processes.map((process) => [process.pid, process]));
        this.element.classList.toggle('labelled', this.processes.size > 0);
        byId('axis').onpointerdown = (event) => this.dragSpan(event);
        new ResizeObserver(() => {
            if (this.width !== byId('axis').clientWidth) this.draw();
        }).observe(byId('axis'));
        onKeys(byId('axis'), {
            ArrowLeft: () => this.adjustSpan(-0.5, 1),
            ArrowRight: () => this.adjustSpan(0.5, 1),
            ArrowUp: () => this.adjustSpan(0, 0.5),
            ArrowDown: () => this.adjustSpan(0, 2),
        });
    }

    /** Takes the page's event. A selected thread keeps its track even if it lacks that event. */
    rebuild() {
        const {runThread, runLength, weight} = this.page.profile.cells[this.page.scope.event];
        this.tracks.clear();
        this.runWeights = new Float64Array(runLength.length);
        for (const thread of [ALL_THREADS, ...this.page.scope.threads]) this.track(thread);
        for (let run = 0, start = 0; run < runLength.length; start += runLength[run++]) {
            let sum = 0;
            for (let cell = start; cell < start + runLength[run]; cell++) sum += weight[cell];
            this.runWeights[run] = sum;
            for (const thread of [ALL_THREADS, runThread[run]]) {
                const track = this.track(thread);
                track.weight += sum;
                track.runs.push(run, start);
            }
        }
        this.draw();
    }

    /** @param {number} thread */
    track(thread) {
        let track = this.tracks.get(thread);
        if (!track) this.tracks.set(thread, track = {weight: 0, selected: 0, runs: []});
        return track;
    }

    draw() {
        const {duration} = this.page.profile, axis = byId('axis');
        this.width = axis.clientWidth;
        const rough = Math.max(1, duration * 90 / Math.max(this.width, 90)), power = 10 ** Math.floor(Math.log10(rough));
        const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
        axis.replaceChildren();
        for (let time = 0; time < duration; time += step) {
            const tick = axis.appendChild(make('span', '', formatTime(time, 6)));
            tick.style.left = formatPercent(time, duration);
        }
        const threads = [...this.tracks.keys()].sort((a, b) => this.track(b).weight - this.track(a).weight || a - b);
        this.list.show(threads.length === 2 ? threads.slice(1) : threads);
    }

    /** @param {number} thread */
    makeTrack(thread) {
        const {profile, scope} = this.page, about = profile.threads[thread];
        const process = about && this.processes.get(about.pid);
        const name = process && about.tid === about.pid ? process.label : about?.name ?? 'All threads';
        const button = make('button', '', make('span', '', name),
            make('span', 'dim', String(about ? about.tid : this.tracks.size - 1)),
            make('span', 'dim share'));
        if (about) button.title = `${about.name}: thread ${about.tid} of process ${about.pid}`;
        if (process) button.title += `\n${process.command}`;
        button.onclick = (event) => {
            const adding = event.ctrlKey || event.metaKey || event.shiftKey;
            const leaving = scope.threads.has(thread) && (adding || scope.threads.size === 1);
            if (!adding || !about) scope.threads.clear();
            if (leaving) scope.threads.delete(thread);
            else if (about) scope.threads.add(thread);
            this.page.rescope();
        };
        const plot = make('div', 'plot', this.plot(thread));
        plot.onpointerdown = (event) => this.dragSpan(event);
        const row = make('div', 'track', make('div', 'track-name', button), plot);
        this.markTrack(row, thread);
        return row;
    }

    /** Bars stacked by the colour of the running code.
     * @param {number} thread */
    plot(thread) {
        const {profile, palette, scope} = this.page, {runSlice, runLength, stack, weight} = profile.cells[scope.event];
        const bars = Math.min(profile.slices, Math.max(1, this.width >> 1)), groups = palette.groups.length;
        const sums = new Float64Array(bars * groups), heights = new Float64Array(bars), {runs} = this.track(thread);
        const slicesInBar = new Uint32Array(bars);
        /** @param {number} slice */
        const barOf = (slice) => Math.floor(slice * bars / profile.slices);
        for (let slice = 0; slice < profile.slices; slice++) slicesInBar[barOf(slice)]++;
        for (let i = 0; i < runs.length; i += 2) {
            const bar = barOf(runSlice[runs[i]]);
            for (let cell = runs[i + 1], end = cell + runLength[runs[i]]; cell < end; cell++) {
                const height = weight[cell] / slicesInBar[bar];
                sums[bar * groups + palette.groupOf[profile.functionOf[profile.stackNode[stack[cell]]]]] += height;
                heights[bar] += height;
            }
        }
        // With a clock, full height is one busy CPU, so that a nearly idle thread looks it.
        const busy = profile.events[scope.event].isTime ? profile.duration / profile.slices : 0;
        const peak = Math.max(...heights), full = busy && thread !== ALL_THREADS ? busy : Math.max(peak, busy);
        const canvas = make('canvas', ''), context = freshContext(canvas, this.width, 21);
        const edge = (/** @type {number} */ bar) => Math.round(bar * this.width / bars);
        for (let bar = 0; bar < bars; bar++) {
            const scale = Math.max(19 / Math.max(full, heights[bar]), 1.5 / heights[bar]);
            for (let group = 0, bottom = 21; group < groups; group++) {
                if (!sums[bar * groups + group]) continue;
                const height = sums[bar * groups + group] * scale;
                context.fillStyle = palette.strong(group);
                context.fillRect(edge(bar), bottom -= height, edge(bar + 1) - edge(bar), height);
            }
        }
        return canvas;
    }

    /** @param {Element} row @param {number} thread */
    markTrack(row, thread) {
        const {threads} = this.page.scope;
        row.classList.toggle('left-out', threads.size > 0 && !threads.has(thread));
        row.querySelector('button')?.setAttribute('aria-pressed', String(threads.has(thread)));
        row.querySelector('.share')?.replaceChildren(formatPercent(this.track(thread).selected, this.track(ALL_THREADS).selected));
    }

    sumSelectedTime() {
        const {profile, scope: {event, from, to}} = this.page, {runThread, runSlice} = profile.cells[event];
        for (const track of this.tracks.values()) track.selected = 0;
        const all = this.track(ALL_THREADS);
        this.runWeights.forEach((weight, run) => {
            if (runSlice[run] < from || runSlice[run] >= to) return;
            this.track(runThread[run]).selected += weight;
            all.selected += weight;
        });
    }

    showSelection() {
        this.sumSelectedTime();
        const {scope, profile: {slices}} = this.page, spanned = scope.to - scope.from < slices;
        this.element.classList.toggle('spanned', spanned);
        this.element.style.setProperty('--from', formatPercent(scope.from, slices));
        this.element.style.setProperty('--to', formatPercent(scope.to, slices));
        byId('clear').hidden = !spanned && !scope.threads.size;
        [...this.list.body.children].forEach((row, index) => this.markTrack(row, this.list.items[index]));
    }

    /** A click without a drag selects all the time again. A finger that taps or scrolls changes nothing.
     * @param {PointerEvent} press */
    dragSpan(press) {
        const {scope, profile: {slices}} = this.page, {left, width} = byId('axis').getBoundingClientRect();
        /** @param {PointerEvent} event */
        const sliceAt = (event) => clamp(Math.floor((event.clientX - left) / width * slices), 0, slices - 1);
        const before = [scope.from, scope.to], leastMove = press.pointerType === 'touch' ? 12 : 3;
        let moved = false;
        drag(press, (event) => {
            moved ||= Math.abs(event.clientX - press.clientX) >= leastMove;
            if (!moved) return;
            scope.from = Math.min(sliceAt(press), sliceAt(event));
            scope.to = Math.max(sliceAt(press), sliceAt(event)) + 1;
            this.showSelection();
        }, (cancelled) => {
            if (cancelled) [scope.from, scope.to] = before;
            else if (!moved && press.pointerType !== 'touch') [scope.from, scope.to] = [0, slices];
            this.page.rescope();
        });
    }

    /** @param {number} shift in widths of the span @param {number} growth */
    adjustSpan(shift, growth) {
        const {scope, profile: {slices}} = this.page, old = scope.to - scope.from;
        const size = clamp(Math.round(old * growth), 1, slices);
        const move = Math.sign(shift) * Math.ceil(Math.abs(shift) * old);
        scope.from = clamp(scope.from + Math.round((old - size) / 2) + move, 0, slices - size);
        scope.to = scope.from + size;
        this.page.address.note('spanning');
        this.page.rescope();
    }
}
