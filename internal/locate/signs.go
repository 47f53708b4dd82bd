package locate

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/source"
)

// A sign is one kind of evidence about a line. Most run from 0 to 1.
type sign int

const (
	ochiai           sign = iota // as a share of the best line's
	logOchiai                    // the same, which tells the low ones apart
	runByAllFailing              // the share of them
	bestInFunction               // the Ochiai of its function's best line
	functionSize                 // the logarithm of the lines of it that are suspects
	inDynamicSlice               // the share of the traced tests
	inRelevantSlice              //
	fewHops                      // from the failure
	fewCalls                     //
	givesShownValue              // before any other line
	panicsHere                   //
	onPanicStack                 // more near its top
	inPanicFunction              //
	namedLikeTest                // its function is
	sharesWords                  // the line does, with the names of the tests
	calledByTest                 // the test's own code names its function
	besideTest                   // in the file that the test's is named after
	quoted                       // the failure has one of its strings
	isCondition                  //
	isReturn                     //
	isDeclaration                //
	mends                        // the most of the failing tests that one of its mutants makes pass
	mendsCleanly                 // and no other fails
	mendedInFunction             // another line of its function has such a mutant
	altersFailure                // the share of its mutants with which the tests fail in another way
	changedSincePass             //
	uncommitted                  //
	numberOfSigns
)

type signs [numberOfSigns]float64

// The weights were fitted to real and seeded faults, but for the last two, which no fault with its history hidden can show.
var weights = [numberOfSigns]struct {
	name   string
	weight float64
}{
	ochiai:           {"ochiai", 2},
	logOchiai:        {"logOchiai", 0.5},
	runByAllFailing:  {"runByAllFailing", 2},
	bestInFunction:   {"bestInFunction", 1},
	functionSize:     {"functionSize", 0},
	inDynamicSlice:   {"inDynamicSlice", 1},
	inRelevantSlice:  {"inRelevantSlice", 1},
	fewHops:          {"fewHops", 0.5},
	fewCalls:         {"fewCalls", 0.5},
	givesShownValue:  {"givesShownValue", 0.5},
	panicsHere:       {"panicsHere", 2},
	onPanicStack:     {"onPanicStack", 1},
	inPanicFunction:  {"inPanicFunction", 1},
	namedLikeTest:    {"namedLikeTest", 1},
	sharesWords:      {"sharesWords", 0.5},
	calledByTest:     {"calledByTest", 0.5},
	besideTest:       {"besideTest", 0.5},
	quoted:           {"quoted", 0.5},
	isCondition:      {"isCondition", 0},
	isReturn:         {"isReturn", 0},
	isDeclaration:    {"isDeclaration", -1},
	mends:            {"mends", 1.5},
	mendsCleanly:     {"mendsCleanly", 2},
	mendedInFunction: {"mendedInFunction", 0.5},
	altersFailure:    {"altersFailure", 0.5},
	changedSincePass: {"changedSincePass", 6},
	uncommitted:      {"uncommitted", 5},
}

// Signs gives the strength of each kind of evidence that there is on the line.
func (one *Suspect) Signs() map[string]float64 {
	all := map[string]float64{}
	for i, strength := range one.signs {
		if strength != 0 {
			all[weights[i].name] = math.Round(strength*1e4) / 1e4
		}
	}
	return all
}

// sum is rounded, so that lines with the same signs tie whatever order those were added up in.
func (one *Suspect) sum() (total float64) {
	for i, strength := range one.signs {
		total += strength * weights[i].weight
	}
	return math.Round(total*1e6) / 1e6
}

func (s *search) weighSpectra(c *Cluster) {
	best, bests, sizes := 0.0, map[*source.Declaration]float64{}, map[*source.Declaration]float64{}
	for _, one := range c.Suspects {
		one.signs[ochiai] = formulas["ochiai"](float64(one.Failed), float64(one.Passed), float64(len(c.failing)), 0)
		best, bests[one.line.decl] = max(best, one.signs[ochiai]), max(bests[one.line.decl], one.signs[ochiai])
		sizes[one.line.decl]++
	}
	for _, one := range c.Suspects {
		one.signs[ochiai] /= best
		one.signs[logOchiai], one.signs[runByAllFailing] = math.Log(one.signs[ochiai]), float64(one.Failed)/float64(len(c.failing))
		one.signs[bestInFunction], one.signs[functionSize] = bests[one.line.decl]/best, math.Log(sizes[one.line.decl])
	}
}

var (
	word       = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	stackFrame = regexp.MustCompile(`(?m)^\s+(\S.*\.go):(\d+)(?: \+0x[0-9a-f]+)?(?: fp=.*)?$`)
	literal    = regexp.MustCompile(`"([^"%\\]{5,})`)
)

// stems returns the beginnings of the words in some names.
func stems(text string) map[string]bool {
	found := map[string]bool{}
	for _, w := range word.FindAllString(text, -1) {
		if w = strings.TrimSuffix(strings.ToLower(w), "s"); len(w) > 2 && w != "test" && w != "example" {
			found[w[:min(len(w), 5)]] = true
		}
	}
	return found
}

// weighTexts takes in what the tests are called, what they name and what they print.
func (s *search) weighTexts(c *Cluster) {
	// A word that many of the lines have says little.
	lines, functions, frequency := map[*Suspect]map[string]bool{}, map[string]map[string]bool{}, map[string]float64{}
	for _, one := range c.Suspects {
		if lines[one] = stems(one.Code); functions[one.Function] == nil {
			functions[one.Function] = stems(one.Function[strings.LastIndex(one.Function, ".")+1:])
		}
		for stem := range lines[one] {
			frequency[stem]++
		}
	}
	some := c.failing[:min(len(c.failing), 32)]
	share := 1 / float64(len(some))
	for _, t := range some {
		named, called, file := stems(t.name), map[string]bool{}, ""
		for _, d := range t.pkg.Tests() {
			if d.Key == t.top() {
				file = strings.TrimSuffix(d.File.Path, "_test.go") + ".go"
				for _, code := range d.Pieces() {
					for _, use := range code.Uses {
						called[strings.TrimPrefix(d.File.Refs[use.Ref()].Name, ".")] = true
					}
				}
			}
		}
		for _, one := range c.Suspects {
			var common, rare float64
			for stem := range named {
				if functions[one.Function][stem] {
					common++
				}
				if lines[one][stem] {
					rare = max(rare, 1/math.Sqrt(frequency[stem]))
				}
			}
			text := literal.FindStringSubmatch(one.Code)
			for sign, strength := range map[sign]float64{
				namedLikeTest: common / math.Sqrt(float64(max(len(named)*len(functions[one.Function]), 1))), sharesWords: rare,
				calledByTest: truth(called[one.Function[strings.LastIndex(one.Function, ".")+1:]]), besideTest: truth(one.Path == file),
				quoted: truth(text != nil && strings.Contains(t.output, text[1])),
			} {
				one.signs[sign] += share * strength
			}
		}
		if crashed(t) {
			s.weighStack(c, t, share)
		}
	}
	for _, one := range c.Suspects {
		first, _, _ := strings.Cut(strings.TrimPrefix(one.Code, "} else "), " ")
		one.signs[isCondition], one.signs[isReturn] = truth(first == "if" || first == "for" || first == "switch"), truth(first == "return")
	}
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (s *search) weighStack(c *Cluster, t *test, share float64) {
	// A panic that was recovered and raised again began below the last mention of it.
	stack, seen := t.output[max(strings.LastIndex(t.output, "\npanic("), 0):], map[*Suspect]bool{}
	for _, frame := range stackFrame.FindAllStringSubmatch(stack, -1) {
		number, _ := strconv.Atoi(frame[2]) // it is digits
		one := c.byLine[s.byPlace[source.Place{Path: filepath.FromSlash(frame[1]), Line: number}]]
		if one == nil || seen[one] {
			continue
		}
		seen[one] = true
		if one.signs[onPanicStack] += share / float64(len(seen)); len(seen) == 1 {
			one.signs[panicsHere] += share
			for _, other := range c.Suspects {
				other.signs[inPanicFunction] += share * truth(other.line.decl == one.line.decl)
			}
		}
	}
}

// changed are the lines that history points to.
type changed struct {
	sincePass map[source.Place]bool
	git       git.Changes
}

func (s *search) changes(ctx context.Context, failing []*test) (c changed) {
	if s.NoHistory {
		return c
	}
	c.sincePass = map[source.Place]bool{}
	for _, t := range chooseTraced(failing) {
		for _, at := range s.session.ChangedSince(t.pkg, t.top()) {
			c.sincePass[source.Place{Path: at.Path, Line: at.Line}] = true
		}
	}
	c.git, _ = git.Since(ctx, s.Dir, "HEAD") // there need be no repository
	return c
}

// weighChanges counts for less the more has changed. A record knows blocks, and git knows lines.
func (c *Cluster) weighChanges(changes changed) {
	var counts signs
	real := map[string]string{}
	for _, one := range c.Suspects {
		if real[one.Path] == "" {
			real[one.Path], _ = filepath.EvalSymlinks(one.Path) // one that is gone has no changes
		}
		one.signs[changedSincePass] = truth(changes.sincePass[source.Place{Path: one.Path, Line: one.Line}])
		one.signs[uncommitted] = truth(changes.git.Touch(real[one.Path], one.Line, one.Line) || changes.git.Border(real[one.Path], one.Line))
		counts[changedSincePass], counts[uncommitted] = counts[changedSincePass]+one.signs[changedSincePass], counts[uncommitted]+one.signs[uncommitted]
	}
	for _, one := range c.Suspects {
		for _, kind := range []sign{changedSincePass, uncommitted} {
			one.signs[kind] *= 1 - (counts[kind]-1)/float64(len(c.Suspects))
		}
	}
}

// explain words each suspect's evidence.
func (c *Cluster) explain() {
	type reason struct {
		holds bool
		text  string
	}
	for _, one := range c.Suspects {
		has := func(s sign) bool { return one.signs[s] > 0 }
		for _, r := range slices.DeleteFunc([]reason{
			{has(changedSincePass), "changed since the test last passed"},
			{has(uncommitted) && !has(changedSincePass), "an uncommitted change"},
			{has(mendsCleanly), "a change here makes every test pass"},
			{has(mends) && !has(mendsCleanly), "a change here makes a failing test pass"},
			{has(panicsHere), "the crash is here"},
			{has(onPanicStack) && !has(panicsHere), "on the stack of the crash"},
			{has(givesShownValue), "gives a value that the failure shows"},
			{one.hops > 0, fmt.Sprint("feeds the failure at a distance of ", one.hops)},
			{one.hops == 0 && has(inRelevantSlice), "could have prevented the failure"},
			{!has(isDeclaration), c.spectrum(one)},
		}, func(r reason) bool { return !r.holds }) {
			one.Evidence = append(one.Evidence, r.text)
		}
	}
}
