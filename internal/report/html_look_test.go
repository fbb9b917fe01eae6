package report_test

import (
	"fmt"

	"github.com/chromedp/chromedp"
)

// views have every kind of element between them.
var views = []string{
	"", "causes", "cause/fa64beb9baec", "warnings", "lint/" + longLint, "uncompared", "subjects?verdict=regressed,changed,unchanged",
	"subjects?q=time", "subject/flooded", "subject/cfg-if@1.0.0", "subject/time", "subject/octo/app", "subject/bad-manifest",
	"log/clock?line=3", "log/clock?line=4", "log/octo/app",
}

// inEachView collects what a script finds, given the text nodes that are shown.
func (b tab) inEachView(script string) []string {
	b.Helper()
	var found []string
	for _, view := range views {
		found = append(found, evaluate[[]string](b, fmt.Sprintf(`(async () => {
			await new Promise((drawn) => {
				new MutationObserver(drawn).observe(document.querySelector("main"), {childList: true});
				location.hash = "#/" + %q;
			});
			const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), nodes = [];
			while (walker.nextNode()) nodes.push(walker.currentNode);
			const shown = nodes.filter((n) => n.data.trim() && n.parentElement.checkVisibility({opacityProperty: true}));
			return [...new Set((%s)(shown))].map((fault) => location.hash + ": " + fault);
		})()`, view, script))...)
	}
	return found
}

// brokenWords finds the words that wrap, but for those in commands, logs and drafts, which may be of any length.
const brokenWords = `(nodes) => {
	const broken = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
	for (const node of nodes.filter((n) => !n.parentElement.closest("pre, .command, .lines"))) {
		for (const word of node.data.matchAll(/\w+(?:\.\w+)*/g)) {
			const range = new Range();
			range.setStart(node, word.index);
			range.setEnd(node, word.index + word[0].length);
			if (word[0].length < 40 && range.getClientRects().length > 1) broken.push(word[0]);
		}
	}
	return broken;
}`

func readOnAPhone(b tab) {
	address := rollupRun(b.T).fileURL()
	b.do(chromedp.EmulateViewport(390, 720))
	for _, page := range []string{mixedRun(b.T).fileURL(), address} {
		b.open(page)
		b.expect("type annotations needed")
		b.await(inView(".cause h3"))
	}
	b.do(chromedp.EmulateViewport(320, 720))
	for _, fault := range b.inEachView(brokenWords) {
		b.Error(fault)
	}
}

// faintTexts paints each text's backgrounds and colour on a canvas, and applies WCAG's formula to what comes out.
const faintTexts = `(nodes) => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const paint = (colour, opacity = 1) => {
		Object.assign(canvas, {fillStyle: colour, globalAlpha: opacity}).fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
			.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	return [...nodes.map((n) => n.parentElement), ...document.querySelectorAll(".target [data-line]")].flatMap((element) => {
		const styles = [];
		for (let e = element; e; e = e.parentElement) styles.unshift(getComputedStyle(e));
		const back = styles.map((style) => paint(style.backgroundColor)).pop();
		const front = paint(styles.at(-1).color, styles.at(-1).opacity);
		const ratio = Math.max(back / front, front / back);
		return ratio < 4.5 ? [element.tagName + "." + element.className + " has " + ratio.toFixed(2)] : [];
	});
}`

func measureContrast(b tab) {
	b.open(rollupRun(b.T).fileURL())
	b.expect("regressed")
	for _, theme := range []string{"light", "dark"} {
		evaluate[string](b, fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))
		for _, fault := range b.inEachView(faintTexts) {
			b.Error(theme, fault)
		}
	}
}
