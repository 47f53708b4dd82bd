package locate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/source"
)

// A sign is one kind of evidence about a line. Most run from 0 to 1.
type sign int

const (
	ochiai              sign = iota // as a share of the best line's
	logOchiai                       // the same, which tells the low ones apart
	runByAllFailing                 // the share of them
	bestInFunction                  // the Ochiai of its function's best line
	functionSize                    // the logarithm of the lines of it that are suspects
	inDynamicSlice                  // the share of the traced tests
	inRelevantSlice                 //
	fewHops                         // from the failure
	fewCalls                        //
	givesShownValue                 // before any other line
	panicsHere                      //
	onPanicStack                    // more near its top
	inPanicFunction                 //
	namedLikeTest                   // its function is
	calledByTest                    // the test's own code names its function
	besideTest                      // in the file that the test's is named after
	quoted                          // the failure has one of its strings
	isCondition                     //
	isReturn                        //
	isDeclaration                   //
	mends                           // the most of the failing tests that one of its mutants makes pass
	mendsCleanly                    // and no other fails
	mendedInFunction                // another line of its function has such a mutant
	altersFailure                   // the share of its mutants with which the tests fail in another way
	turnsOddly                      // the Ochiai of going on to the next line, or of not doing so, whichever is higher
	opensBlock                      // the line before is run by other tests
	functionOchiai                  // that of its first line
	rareFunction                    // one over its place among the functions by their best lines
	feedsByValue                    // it is in the slice that leaves out control
	functionFeeds                   // some line of its function is
	oddInSlice                      // its Ochiai, if it is in the dynamic slice
	functionHasName                 // its function has the words of the tests' names
	functionHasWords                // and of their source
	functionHasOutput               // and of their output
	lineHasName                     // the same three for the line
	lineHasWords                    //
	lineHasOutput                   //
	isLoop                          //
	lineLength                      //
	checksError                     //
	altersInFunction                // its function's best line for altersFailure
	mendsInFunction                 // and for mends
	mendsAlone                      // mends, shared among the lines that have it
	recoveredHere                   // the last panic of the trace began here, though it was recovered
	recoveredInFunction             //
	changedSincePass                //
	uncommitted                     //
	numberOfSigns
)

type signs [numberOfSigns]float64

// The weights were fitted to real and seeded faults, but for the last two, which no fault with its history hidden can show.
var weights = [numberOfSigns]struct {
	name   string
	weight float64
}{
	ochiai:              {"ochiai", 0.27},
	logOchiai:           {"logOchiai", 0.42},
	runByAllFailing:     {"runByAllFailing", -0.03},
	bestInFunction:      {"bestInFunction", -0.55},
	functionSize:        {"functionSize", -0.36},
	inDynamicSlice:      {"inDynamicSlice", -0.01},
	inRelevantSlice:     {"inRelevantSlice", 1.33},
	fewHops:             {"fewHops", -0.07},
	fewCalls:            {"fewCalls", 0.35},
	givesShownValue:     {"givesShownValue", 0.86},
	panicsHere:          {"panicsHere", 0.24},
	onPanicStack:        {"onPanicStack", -0.09},
	inPanicFunction:     {"inPanicFunction", 0.34},
	namedLikeTest:       {"namedLikeTest", 0.33},
	calledByTest:        {"calledByTest", -0.14},
	besideTest:          {"besideTest", 1.78},
	quoted:              {"quoted", -0.45},
	isCondition:         {"isCondition", -0.04},
	isReturn:            {"isReturn", -0.99},
	isDeclaration:       {"isDeclaration", -0.47},
	mends:               {"mends", 0.99},
	mendsCleanly:        {"mendsCleanly", 0.87},
	mendedInFunction:    {"mendedInFunction", 0.51},
	altersFailure:       {"altersFailure", 0.83},
	turnsOddly:          {"turnsOddly", 0.29},
	opensBlock:          {"opensBlock", -0.33},
	functionOchiai:      {"functionOchiai", 0.66},
	rareFunction:        {"rareFunction", 1.64},
	feedsByValue:        {"feedsByValue", 0.12},
	functionFeeds:       {"functionFeeds", 0.53},
	oddInSlice:          {"oddInSlice", -0.17},
	functionHasName:     {"functionHasName", 0.27},
	functionHasWords:    {"functionHasWords", 0.87},
	functionHasOutput:   {"functionHasOutput", 1.78},
	lineHasName:         {"lineHasName", 0.50},
	lineHasWords:        {"lineHasWords", 0.87},
	lineHasOutput:       {"lineHasOutput", 0.72},
	isLoop:              {"isLoop", -0.21},
	lineLength:          {"lineLength", 0.42},
	checksError:         {"checksError", -0.75},
	altersInFunction:    {"altersInFunction", 0.74},
	mendsInFunction:     {"mendsInFunction", 1.53},
	mendsAlone:          {"mendsAlone", 1.98},
	recoveredHere:       {"recoveredHere", 1.33},
	recoveredInFunction: {"recoveredInFunction", 0.94},
	changedSincePass:    {"changedSincePass", 6},
	uncommitted:         {"uncommitted", 5},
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
	sp := s.spectrumOf(c)
	all := float64(sp.failing.GetCardinality())
	score := func(by *roaring.Bitmap) float64 {
		return formulas["ochiai"](float64(by.AndCardinality(sp.failing)), float64(by.AndCardinality(sp.passing))+truth(!by.Intersects(sp.failing)), all, 0)
	}
	best, sizes, firsts := 0.0, map[*source.Declaration]float64{}, map[*source.Declaration]*Suspect{}
	for _, one := range c.Suspects {
		one.signs[ochiai] = formulas["ochiai"](float64(one.Failed), float64(one.Passed), float64(len(c.failing)), 0)
		one.signs[runByAllFailing] = float64(one.Failed) / float64(len(c.failing))
		// A line that only other rows run may still have left something wrong behind.
		if l := cmp.Or(one.user, one.line); sp.hasRows && l.by != nil {
			failed := sp.by(l).AndCardinality(sp.failing)
			one.signs[ochiai], one.signs[runByAllFailing] = max(score(sp.by(l)), one.signs[ochiai]/1000), float64(failed)/all
			one.rows = fmt.Sprintf("in tables, by %d of %.0f failing rows and %d passing", failed, all, sp.by(l).AndCardinality(sp.passing))
		} else if sp.hasRows {
			one.signs[ochiai] /= 1000
		}
		best, sizes[one.line.decl], firsts[one.line.decl] = max(best, one.signs[ochiai]), sizes[one.line.decl]+1, cmp.Or(firsts[one.line.decl], one)
	}
	for _, one := range c.Suspects {
		one.signs[ochiai] /= best
		one.signs[logOchiai] = math.Log(one.signs[ochiai])
		one.signs[oddInSlice], one.signs[functionSize] = one.signs[ochiai]*one.signs[inDynamicSlice], math.Log(sizes[one.line.decl])
		one.signs[functionOchiai] = firsts[one.line.decl].signs[ochiai]
		l := one.line
		if l.by == nil {
			continue
		} else if by := sp.by(l); l.id+1 < len(s.lines) && s.lines[l.id+1].decl == l.decl && !by.Equals(sp.by(s.lines[l.id+1])) {
			next := sp.by(s.lines[l.id+1])
			one.signs[turnsOddly] = min(max(score(roaring.And(by, next)), score(roaring.AndNot(by, next)))/best, 1.5)
		}
		one.signs[opensBlock] = truth(l.id == 0 || s.lines[l.id-1].decl != l.decl || !sp.by(l).Equals(sp.by(s.lines[l.id-1])))
	}
	c.spread(feedsByValue, functionFeeds)
	c.spread(recoveredHere, recoveredInFunction)
	bests := slices.Sorted(maps.Values(c.spread(ochiai, bestInFunction)))
	for _, one := range c.Suspects {
		below, _ := slices.BinarySearch(bests, one.signs[bestInFunction])
		one.signs[rareFunction] = 1 / float64(len(bests)-below)
	}
}

// spread gives each line, as another sign, the most that any line of its function has of one. It returns those.
func (c *Cluster) spread(from, to sign) map[*source.Declaration]float64 {
	most := map[*source.Declaration]float64{}
	for _, one := range c.Suspects {
		most[one.line.decl] = max(most[one.line.decl], one.signs[from])
	}
	for _, one := range c.Suspects {
		one.signs[to] = most[one.line.decl]
	}
	return most
}

var stackFrame = regexp.MustCompile(`(?m)^\s+(\S.*\.go):(\d+)(?: \+0x[0-9a-f]+)?(?: fp=.*)?$`)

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
func (c *Cluster) explain(alone bool) {
	type reason struct {
		holds bool
		text  string
	}
	for _, one := range c.Suspects {
		has := func(s sign) bool { return one.signs[s] > 0 }
		for _, r := range slices.DeleteFunc([]reason{
			{has(changedSincePass), "changed since the test last passed"},
			{has(uncommitted) && !has(changedSincePass), "an uncommitted change"},
			{has(mendsCleanly) && alone, "a change here makes every test pass"},
			{has(mendsCleanly) && !alone, "a change here makes this cause's tests pass"},
			{has(mends) && !has(mendsCleanly), "a change here makes a failing test pass"},
			{has(panicsHere), "the crash is here"},
			{has(recoveredHere), "a panic began here, and was recovered"},
			{has(onPanicStack) && !has(panicsHere), "on the stack of the crash"},
			{has(givesShownValue), "gives a value that the failure shows"},
			{one.hops > 0, fmt.Sprint("feeds the failure at a distance of ", one.hops)},
			{one.hops == 0 && has(inRelevantSlice), "could have prevented the failure"},
			{!has(isDeclaration), c.spectrum(one)},
			{!has(isDeclaration) && one.rows != "", one.rows},
		}, func(r reason) bool { return !r.holds }) {
			one.Evidence = append(one.Evidence, r.text)
		}
	}
}
