//go:build linux

package browsertest

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Keys sends a key's text with its keydown, as a keyboard does, so that the page can hold it back.
func (p Page) Keys(keys string) {
	p.T.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			if _, err := chromedp.Call(p.Ctx, input.DispatchKeyEvent, *event); err != nil {
				p.T.Fatal(err)
			}
		}
	}
}

// Press moves the focus to the first control that has this text, and presses Enter.
func (p Page) Press(label string) {
	p.T.Helper()
	p.Until(fmt.Sprintf(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button:enabled")].some(e =>
		e.innerText.replace(/\s+/g, " ").includes(%q) && (e.focus(), document.activeElement === e))`, label))
	p.Keys("\r")
}

// Confirm presses a button, and then its namesake in the dialog.
func (p Page) Confirm(label string) {
	p.T.Helper()
	p.Press(label)
	p.Until(`document.querySelector("dialog[open]")`)
	p.Press(label)
}

// Fill types into the field that has this label.
func (p Page) Fill(label, keys string) {
	p.T.Helper()
	p.Until(fmt.Sprintf(`[...document.querySelectorAll('[aria-label=%q]')].some(e => (e.focus(), document.activeElement === e))`, label))
	p.Keys(keys)
}

// Choose sets the list that has this label, and waits for the choice to hold.
func (p Page) Choose(label, value string) {
	p.T.Helper()
	picker := fmt.Sprintf(`document.querySelector('select[aria-label=%q]:enabled')`, label)
	p.Until(fmt.Sprintf(`[%s].some(e => e && (e.value = %q, e.dispatchEvent(new Event("change"))))`, picker, value))
	p.Until(fmt.Sprintf("%s.value === %q", picker, value))
}

// Click presses the mouse at a point. The second click of a double click has the count 2.
func (p Page) Click(x, y float64, count int64) {
	p.T.Helper()
	p.Do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(int(count))))
}
