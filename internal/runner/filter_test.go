package runner

import (
	"slices"
	"strings"
	"testing"
)

func TestFilter(t *testing.T) {
	for _, c := range []struct{ run, skip, want string }{
		{"", "", "TestA TestAB TestC"},
		{"TestA", "", "TestA TestAB"},
		{"^TestA$", "", "TestA"},
		{"B|C", "", "TestAB TestC"},
		{"C/sub", "", "TestC"},
		{"/sub", "", "TestA TestAB TestC"},
		{"B/sub|C", "", "TestAB TestC"},
		{"B/(sub|C)", "", "TestAB"},
		{"[/C]", "", "TestC"},
		{"[BC]/sub", "", "TestAB TestC"},
		{"(B|C)/sub", "", "TestAB TestC"},
		{`B\/x`, "", ""},
		{"", "B", "TestA TestC"},
		{"", "B/sub", "TestA TestAB TestC"},
		{"", "B/sub|C", "TestA TestAB"},
		{"A", "B", "TestA"},
	} {
		f, err := NewFilter(c.run, c.skip)
		if err != nil {
			t.Fatal(err)
		}
		allowed := slices.DeleteFunc([]string{"TestA", "TestAB", "TestC"}, func(name string) bool { return !f.Allows(name) })
		if got := strings.Join(allowed, " "); got != c.want {
			t.Errorf("-run=%s -skip=%s allows %q, want %q", c.run, c.skip, got, c.want)
		}
	}
}

func TestFilterRefusesBadPatterns(t *testing.T) {
	for _, c := range [][2]string{{"(", ""}, {"A/[", ""}, {"", "*"}} {
		if _, err := NewFilter(c[0], c[1]); err == nil {
			t.Errorf("-run=%s -skip=%s is accepted", c[0], c[1])
		}
	}
}
