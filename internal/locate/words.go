package locate

import (
	"cmp"
	"math"
	"regexp"
	"strings"

	"github.com/winnow/winnow/internal/source"
)

var (
	identifier = regexp.MustCompile(`[A-Za-z]\w+`)
	word       = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	literal    = regexp.MustCompile(`"([^"%\\]{5,})`)
)

// terms are what a text is about: the beginnings of its words, and whole the names that have several.
type terms map[string]bool

func termsOf(text string) terms {
	found := terms{}
	for _, name := range identifier.FindAllString(text, -1) {
		words := word.FindAllString(name, -1)
		if len(words) > 1 {
			found[strings.ToLower(name)] = true
		}
		for _, w := range words {
			if w = strings.TrimSuffix(strings.ToLower(w), "s"); len(w) > 2 && w != "test" && w != "example" {
				found[w[:min(len(w), 5)]] = true
			}
		}
	}
	return found
}

// A corpus is some texts. A term that many of them have says little.
type corpus[K comparable] struct {
	texts  map[K]terms
	having map[string]float64
}

func (c *corpus[K]) add(key K, text func() string) {
	if c.texts == nil {
		c.texts, c.having = map[K]terms{}, map[string]float64{}
	}
	if c.texts[key] == nil {
		c.texts[key] = termsOf(text())
		for term := range c.texts[key] {
			c.having[term]++
		}
	}
}

func (c *corpus[K]) rarity(term string) float64 {
	return math.Log(float64(len(c.texts)+2)/(c.having[term]+1)) / math.Log(float64(len(c.texts)+2))
}

// match says how well each text answers a query, as a share of the best.
func (c *corpus[K]) match(query map[string]float64) map[K]float64 {
	scores, best := map[K]float64{}, 0.1
	for key, has := range c.texts {
		var sum int64 // whole, so that the order of the terms does not matter
		for term := range has {
			if query[term] > 0 {
				sum += int64(1e6 * query[term] * c.rarity(term))
			}
		}
		scores[key] = float64(sum) / 1e6 / math.Pow(float64(len(has)+4), 0.3)
		best = max(best, scores[key])
	}
	for key := range scores {
		scores[key] /= best
	}
	return scores
}

// texts gives the source of functions.
type texts map[*source.File][]byte

func (files texts) of(d *source.Declaration) string {
	if files[d.File] == nil {
		files[d.File], _ = d.File.Read() // one that has changed since has no words
	}
	return string(files[d.File][min(d.At.Start, len(files[d.File])):min(d.At.End, len(files[d.File]))])
}

func shortName(function string) string { return function[strings.LastIndex(function, ".")+1:] }

// weighTexts takes in what the failing tests are called, and what they say and print that other tests do not.
func (s *search) weighTexts(c *Cluster) {
	var lines corpus[*Suspect]
	var names, bodies, tests corpus[*source.Declaration]
	var titles corpus[*test]
	files, declared := texts{}, map[*source.Package]map[string]*source.Declaration{}
	for _, one := range c.Suspects {
		lines.add(one, func() string { return one.Code })
		names.add(one.line.decl, func() string { return shortName(one.Function) })
		bodies.add(one.line.decl, func() string { return cmp.Or(files.of(one.line.decl), one.Function) })
	}
	for _, p := range packagesOf(c.failing) {
		declared[p] = map[string]*source.Declaration{}
		for _, d := range p.Tests() {
			declared[p][d.Key] = d
			tests.add(d, func() string { return files.of(d) })
		}
	}
	for _, t := range s.tests {
		if declared[t.pkg] != nil {
			titles.add(t, func() string { return t.name })
		}
	}
	some := c.failing[:min(len(c.failing), 32)]
	share, named, said, printed := 1/float64(len(some)), map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, t := range some {
		d, file, called := declared[t.pkg][t.top()], "", map[string]bool{}
		for term := range titles.texts[t] {
			named[term] += share * (0.3 + titles.rarity(term))
		}
		for term := range tests.texts[d] {
			said[term] += share * tests.rarity(term)
		}
		message, _, _ := strings.Cut(t.output[:min(len(t.output), 2<<10)], "goroutine ")
		for term := range termsOf(message) {
			printed[term] += share * tests.rarity(term)
		}
		if d != nil {
			file = strings.TrimSuffix(d.File.Path, "_test.go") + ".go"
			for _, name := range identifier.FindAllString(files.of(d), -1) {
				called[name] = true
			}
		}
		for _, one := range c.Suspects {
			text := literal.FindStringSubmatch(one.Code)
			one.signs[calledByTest] += share * truth(called[shortName(one.Function)])
			one.signs[besideTest] += share * truth(one.Path == file)
			one.signs[quoted] += share * truth(text != nil && strings.Contains(t.output, text[1]))
		}
		if crashed(t) {
			s.weighStack(c, t, share)
		}
	}
	byFunction := map[sign]map[*source.Declaration]float64{
		namedLikeTest: names.match(named), functionHasName: bodies.match(named), functionHasWords: bodies.match(said), functionHasOutput: bodies.match(printed),
	}
	byLine := map[sign]map[*Suspect]float64{lineHasName: lines.match(named), lineHasWords: lines.match(said), lineHasOutput: lines.match(printed)}
	for _, one := range c.Suspects {
		for sign, scores := range byFunction {
			one.signs[sign] = scores[one.line.decl]
		}
		for sign, scores := range byLine {
			one.signs[sign] = scores[one]
		}
		first, _, _ := strings.Cut(strings.TrimPrefix(one.Code, "} else "), " ")
		one.signs[isCondition], one.signs[isReturn], one.signs[isLoop] = truth(first == "if" || first == "switch"), truth(first == "return"), truth(first == "for")
		one.signs[lineLength], one.signs[checksError] = math.Log(float64(len(one.Code)+1))/4, truth(strings.Contains(one.Code, "err != nil"))
	}
}
