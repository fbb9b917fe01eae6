package report_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"cratequake/internal/testenv"
)

// tab is a page in headless Chromium.
type tab struct {
	*testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) tab {
	t.Helper()
	testenv.Real(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopTimer := context.WithTimeout(context.Background(), 15*time.Minute)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopProcess(); stopTimer() })
	b := tab{t, ctx}
	b.do(chromedp.Navigate("about:blank"))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b tab, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return value
}

const viewText = `document.querySelector('main[aria-busy="false"]')?.innerText ?? ""`

// await waits for a condition, which must then stay true.
func (b tab) await(condition string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); !evaluate[bool](b, condition); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%s never held in:\n%s", condition, evaluate[string](b, viewText))
		}
	}
}

// expect waits until one view has all the texts. The view before may well have some of them.
func (b tab) expect(texts ...string) {
	b.Helper()
	wanted, err := json.Marshal(texts)
	if err != nil {
		b.Fatal(err)
	}
	b.await(fmt.Sprintf("%s.every((text) => (%s).includes(text))", wanted, viewText))
}

// open loads an address afresh, as when somebody follows a link to the report.
func (b tab) open(address string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

// click presses the mouse on the link or button whose text starts so.
func (b tab) click(text string) {
	b.Helper()
	const candidates = `[...document.querySelectorAll("a, button, summary")]`
	b.clickElement(fmt.Sprintf(`%s.find((e) => e.checkVisibility() && e.textContent.startsWith(%q))`, candidates, text))
}

func (b tab) clickOn(selector string) {
	b.Helper()
	b.clickElement(fmt.Sprintf("document.querySelector(%q)", selector))
}

func (b tab) clickElement(script string) {
	b.Helper()
	at := evaluate[[2]float64](b, fmt.Sprintf(`(() => {
		const target = %s;
		target.scrollIntoView({block: "center"});
		const box = target.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`, script))
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b tab) press(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search types without the mouse. Unlike a keyboard, chromedp sends a key's character even when the page takes the key.
func (b tab) search(words string) {
	b.Helper()
	b.press("/" + kb.Backspace + words)
	// On a slow machine the first letters are searched for too, and the rest would then undo the test's next step.
	b.await(fmt.Sprintf(`new URLSearchParams(location.hash.split("?")[1]).get("q") === %q`, words))
}

// lacks insists that the view, which must be drawn, has none of the texts.
func (b tab) lacks(texts ...string) {
	b.Helper()
	shown := evaluate[string](b, viewText)
	for _, text := range texts {
		if shown == "" || strings.Contains(shown, text) {
			b.Errorf("%q should not be in:\n%s", text, shown)
		}
	}
}

// texts gives what each element that a selector matches shows.
func (b tab) texts(selector string) []string {
	b.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText.trim())`, selector))
}

// inView is a condition that holds when the first element that a selector matches is wholly on the screen.
func inView(selector string) string {
	return fmt.Sprintf(`((box) => box?.height > 0 && box.top >= 0 && box.bottom <= innerHeight)(
		document.querySelector(%q)?.getBoundingClientRect())`, selector)
}

// visit is what one view held.
type visit struct {
	Address, Title, Text string
	Outside              []string
	Injected, TooWide    bool
}

// crawl follows every link within the report, except those to single lines of logs and to combinations of filters.
func (b tab) crawl() []visit {
	b.Helper()
	return evaluate[[]visit](b, `(async () => {
		const main = document.querySelector("main"), addresses = new Set(["#/"]), visits = [];
		for (const address of addresses) {
			await new Promise((drawn) => {
				new MutationObserver(drawn).observe(main, {childList: true});
				location.hash = address;
			});
			const links = [...document.querySelectorAll("a:not([data-line])")].map((a) => a.getAttribute("href"));
			links.filter((href) => href.startsWith("#") && !/^#.subjects.*[&,]|%2C/.test(href)).forEach((href) => addresses.add(href));
			visits.push({
				address, title: document.title, text: main.innerText, outside: links.filter((href) => !href.startsWith("#")),
				injected: "hacked" in window || main.querySelector("img, script") !== null,
				tooWide: document.documentElement.scrollWidth > document.documentElement.clientWidth,
			});
		}
		return visits;
	})()`)
}
