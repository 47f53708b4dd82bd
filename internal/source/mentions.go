package source

import "slices"

// ChangesLibrary reports whether using a name of a standard package changes what that package keeps.
func ChangesLibrary(path, name string) bool { return standardName(path, name).changes != nil }

// Mentions follows a name of a package through the declarations that spell each other's names, in packages outside
// the standard library. It returns the first thing that find says of a standard name, or of C, that it comes to.
// A method's name begins with a dot. A type leads to its methods only if methods is set.
func (p *Package) Mentions(name string, methods bool, find func(path, name string) string) string {
	seen := map[*Declaration]bool{}
	var follow func(p *Package, name string) string
	follow = func(p *Package, name string) string {
		index, _ := p.plain() // a file that cannot be read fails the build
		var next []*Declaration
		if next = index.names[name]; methods {
			next = slices.Concat(next, index.methods[name])
		}
		if slices.ContainsFunc(next, func(d *Declaration) bool { return d.Kind == Var }) {
			next = slices.Concat(next, index.initsNaming(name))
		}
		for _, d := range next {
			if seen[d] {
				continue
			}
			seen[d] = true
			for _, code := range d.Pieces() {
				for _, use := range code.Uses {
					var found string
					ref := d.File.Refs[use.Ref()]
					switch path := d.File.imports[ref.Qualifier]; {
					case path != "" && (p.tree.packages[path] == nil || p.tree.packages[path].isTabled()):
						found = find(path, ref.Name)
					case path != "":
						found = follow(p.tree.packages[path], ref.Name)
					case ref.Qualifier == "":
						found = follow(p, ref.Name)
					default:
						if found = follow(p, member+ref.Name); found == "" {
							found = follow(p, ref.Qualifier)
						}
					}
					if found != "" {
						return found
					}
				}
			}
		}
		return ""
	}
	return follow(p, name)
}

// initsNaming lists the init functions that spell a name, and so may give it its value.
func (x *Index) initsNaming(name string) (inits []*Declaration) {
	for _, f := range x.Files {
		for _, d := range f.Declarations {
			if d.Kind == Func && d.Names[0] == "init" && slices.ContainsFunc(d.Pieces(), func(code *Code) bool {
				return slices.ContainsFunc(code.Uses, func(u Use) bool { return f.Refs[u.Ref()] == Ref{Name: name} || f.Refs[u.Ref()].Qualifier == name })
			}) {
				inits = append(inits, d)
			}
		}
	}
	return inits
}
