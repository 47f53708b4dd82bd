package criteria

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/version"
	"slices"

	"github.com/winnow/winnow/internal/probe"
)

// A variable that is declared in a loop is a new one in each turn, and a literal may read it after later turns have
// made other definitions. So the register for its uses in the body is declared there, and is captured along with it.

func (l *loop) encloses(at token.Pos) bool { return l.body.Lbrace < at && at < l.body.Rbrace }

func (l *loop) bank() string { return fmt.Sprintf("_winnowT%d_%d", l.start.graph.number, l.start.id) }

// renewer returns the innermost loop that has a variable anew in each turn, or nil.
func (v *variable) renewer() *loop {
	g := v.owner
	language := g.info.FileVersions[g.syntax.Syntax]
	headers := language == "" || version.Compare(language, "go1.22") >= 0
	for _, l := range slices.Backward(g.loops) {
		if l.encloses(v.Pos()) || headers && l.Pos() <= v.Pos() && v.Pos() < l.body.Lbrace {
			return l
		}
	}
	return nil
}

// holding returns the register for the number of the definition that a use sees. Its variable has several.
func (u *use) holding() register {
	v, whole := u.variable, register(u.held())
	if !v.captured {
		return whole
	}
	l := v.renewer()
	if l == nil || !l.encloses(u.at) {
		return whole
	}
	if v.turnHolds == "" {
		v.turnHolds, v.renewedBy = register(fmt.Sprintf("%s[%d]", l.bank(), l.registers)), l
		l.registers++
		if _, threeClauses := l.Stmt.(*ast.ForStmt); threeClauses && !l.encloses(v.Pos()) {
			v.owner.put(l.turn.before, probe.Set, v.turnHolds.address(), whole)
		}
	}
	return v.turnHolds
}

// turnRegister returns the register of its turn that a definition must fill, if any.
func (d *def) turnRegister() register {
	if l := d.renewedBy; l != nil && (d.node == l.turn || l.encloses(d.at)) {
		return d.turnHolds
	}
	return ""
}
