package machine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph/formats/dot"
	"gonum.org/v1/gonum/graph/formats/dot/ast"
)

// A drawing is a digraph's nodes and edges, with the attributes that matter.
type drawing struct {
	names []string
	nodes map[string]attributes
	edges [][3]string // from, to and label
}

type attributes map[string]string

func (a attributes) set(list []*ast.Attr) attributes {
	for _, attr := range list {
		if key := strings.ToLower(unquote(attr.Key)); slices.Contains([]string{"label", "shape", "style", "peripheries"}, key) {
			a[key] = unquote(attr.Val)
		}
	}
	return a
}

func unquote(id string) string {
	if len(id) >= 2 && (id[0] == '"' || id[0] == '<') {
		id = strings.NewReplacer(`\"`, `"`, `\\`, `\`, "\\\n", "", `\n`, " ", `\l`, " ", `\r`, " ").Replace(id[1 : len(id)-1])
	}
	return oneLine(id)
}

func parseDot(text string) (*Machine, error) {
	if strings.Count(text, "{") > MaxTransitions {
		return nil, errTooLarge
	}
	file, err := dot.ParseString(text)
	if err != nil {
		return nil, fmt.Errorf("%.300s", regexp.MustCompile(`^(\d+):\d+: error:`).ReplaceAllString(err.Error(), "line $1:"))
	} else if len(file.Graphs) > 1 {
		return nil, fmt.Errorf("it has %d graphs; give each a file of its own", len(file.Graphs))
	}
	d := &drawing{nodes: map[string]attributes{}}
	if d.read(file.Graphs[0].Stmts, attributes{}, attributes{}); max(len(d.edges), len(d.names)) > MaxTransitions {
		return nil, errTooLarge
	}
	entered, left := map[string]bool{}, map[string]bool{}
	for _, e := range d.edges {
		left[e[0]], entered[e[1]] = true, true
	}
	m, states := newMachine(), map[string]int{}
	for _, name := range d.names {
		a := d.nodes[name]
		shape := strings.ToLower(a["shape"])
		if !entered[name] && (slices.Contains([]string{"point", "none", "plaintext", "plain"}, shape) || strings.Contains(a["style"], "invis") || strings.HasPrefix(name, "__start")) {
			continue // it is the start
		}
		states[name] = m.state(name)
		m.States[states[name]] = State{name, a["label"], shape == "doublecircle" || shape == "msquare" || a["peripheries"] == "2" || shape == "point" && !left[name]}
	}
	for _, e := range d.edges {
		if err := m.connect(Transition{states[e[0]], states[e[1]], e[2]}); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// read takes some statements under their defaults, and returns the nodes that they name.
func (d *drawing) read(statements []ast.Stmt, node, edge attributes) (named []string) {
	node, edge = maps.Clone(node), maps.Clone(edge)
	vertex := func(v ast.Vertex) (names []string) {
		switch v := v.(type) {
		case *ast.Subgraph:
			names = d.read(v.Stmts, node, edge)
		case *ast.Node:
			if names = []string{unquote(v.ID)}; d.nodes[names[0]] == nil {
				d.nodes[names[0]], d.names = maps.Clone(node), append(d.names, names[0])
			}
		}
		named = append(named, names...)
		return names
	}
	for _, s := range statements {
		switch s := s.(type) {
		case *ast.AttrStmt:
			if defaults := map[ast.Kind]attributes{ast.NodeKind: node, ast.EdgeKind: edge}[s.Kind]; defaults != nil {
				defaults.set(s.Attrs)
			}
		case *ast.NodeStmt:
			name := vertex(s.Node)[0]
			d.nodes[name].set(s.Attrs)
		case *ast.Subgraph:
			vertex(s)
		case *ast.EdgeStmt:
			a, sources := maps.Clone(edge).set(s.Attrs), vertex(s.From)
			for e := s.To; e != nil; e = e.To {
				targets := vertex(e.Vertex)
				// An edge that cannot be seen is there for the layout.
				for i := 0; i < len(sources)*len(targets) && len(d.edges) <= MaxTransitions && !strings.Contains(a["style"], "invis"); i++ {
					d.edges = append(d.edges, [3]string{sources[i/len(targets)], targets[i%len(targets)], a["label"]})
				}
				sources = targets
			}
		}
	}
	slices.Sort(named)
	return slices.Compact(named)
}
