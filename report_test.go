//go:build long

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the report")

// A tab is a page in a real browser, which can reach no host.
type tab struct {
	*testing.T
	ctx context.Context
}

func openTab(t *testing.T) *tab {
	need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.WindowSize(1200, 760), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &tab{t, ctx}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b *tab) open(path, link string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate("file://"+filepath.ToSlash(path)+link))
}

// sees waits until the value of a script, as text, has some parts.
func (b *tab) sees(script string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		for end := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
			got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
			if err == nil && strings.Contains(got, part) {
				break
			} else if time.Now().After(end) {
				b.Fatalf("%s is %q (%v), want %q in it", script, got, err, part)
			}
		}
	}
}

func textOf(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join('|')", selector)
}

func (b *tab) picture(name string) {
	if *screenshots != "" {
		data, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, name+".png"), data, 0o666)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

const markup = `</script><img src=x onerror="document.title='run'"><!--`

func TestReport(t *testing.T) {
	t.Parallel()
	b := openTab(t)
	m, sh := shop(t)
	at := func(name string) string { return filepath.Join(m.dir, name) }

	sh("winnow report")
	b.open(at("winnow-report.html"), "")
	b.sees(textOf("main"), "Tests with no record: 8 of 8", "Run winnow mutate", "No run is recorded")

	// The slow tests only wait, and one that fails says so in markup.
	m.must(os.WriteFile(at("odd.txt"), []byte(markup), 0o666))
	sh(`fails() { "$@" && return 1 || test $? = 1; }
		sed -i.old 's/time.Sleep(\(.*\))/time.Sleep(\1 \/ 20)/' */*_test.go
		mkdir .base && cp -R go.mod cart price .base
		winnow test ./...
		sed -i.old 's/count >= 10/count > 10/' price/price.go
		printf '// %s\n' "$(cat odd.txt)" >> cart/cart.go
		printf '\nfunc TestSays(t *testing.T) { t.Error(\x60%s\x60) }\n' "$(cat odd.txt)" >> cart/cart_test.go
		fails winnow test ./...
		fails winnow cover -criterion statement,mcdc ./...
		winnow mutate ./price || true
		fails winnow locate -time 1m ./price
		winnow report
		winnow slice -html slice.html price/price.go:20
		winnow reduce -pareto -html front.html -criterion statement,mcdc
		fails winnow diff -base .base -html diff.html ./price`)

	b.open(at("winnow-report.html"), "")
	b.sees(textOf(".card"), "suspect #1 for TestBulkDiscount", "mcdc", "Mutation score by package\nprice", " of 9 tests, and failed")
	b.picture("overview")
	b.do(chromedp.Click(".list a"))
	b.sees(textOf("aside"), "Line 9", "changed since the test last passed", "fail TestBulkDiscount", "pass TestFewItems")
	b.sees(textOf(".current .keyword"), "if")
	b.picture("source")

	b.do(chromedp.KeyEvent("j"))
	b.sees("location.hash", "#file/price/price.go:10")
	b.sees(textOf("aside"), "No test reaches it", "is not covered")
	b.do(chromedp.KeyEvent("2"))
	b.sees(textOf("aside")+".includes('mutant')", "false")
	b.do(chromedp.KeyEvent("d"))
	b.sees("getComputedStyle(document.body).backgroundColor", "rgb(17, 20, 24)")
	b.picture("dark")

	b.do(chromedp.Click(`[data-line="8"] code`), chromedp.Click(`aside a[href$="TestFewItems"]`))
	b.sees(textOf("main"), "Why it last ran\n\nprice.go:8: ", "price/price.go 7–9")
	b.do(chromedp.KeyEvent("t"))
	b.sees(textOf("main"), "TestFreeShipping")
	b.do(chromedp.KeyEvent("/\bsays\r"))
	b.sees(textOf("pre"), markup)
	b.open(at("winnow-report.html"), "#file/cart/cart.go:1")
	b.sees(textOf(".code"), "// "+markup)
	b.sees("[document.images.length, document.title, performance.getEntriesByType('resource').length]", "0,example.com/shop · winnow,0")

	b.open(at("slice.html"), "")
	b.sees(textOf(".line.slice"), "if total >= 5000")
	b.sees(textOf(".line:not(.slice)"), "fmt.Sprintf")
	b.picture("slice")
	b.open(at("diff.html"), "")
	b.sees(textOf(".side0 .parted, .side0 .value"), "count >= 10", "true")
	b.sees(textOf(".side1 .parted, .side1 .value"), "count > 10", "false")
	b.picture("diff")
	b.open(at("front.html"), "")
	b.do(chromedp.Click("svg circle"))
	b.sees(textOf(".caption"), " of the tests: ", "example.com/shop/")

	// What was found of an older source is not passed off as today's.
	sh(`sed -i.old 's/count > 10/count > 11/' price/price.go && winnow report`)
	b.open(at("winnow-report.html"), "")
	b.sees(textOf("main"), "Records older than the source", "priceolder than the source")
	b.open(at("winnow-report.html"), "#file/price/price.go")
	b.sees(textOf(".note"), "This file has changed", "marks of the mutants layer are older")
	b.sees("document.querySelectorAll('.line.mutants').length", "0")
}
