package gen

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"

	"github.com/winnow/winnow/internal/source"
)

// outside lists the standard functions, variables and methods that touch the machine, or that give another result on another
// day or machine. Names after a "!" are exceptions. A name that ends in * is a prefix, and so is such a path.
var outside = map[string]string{
	"C": "*", "syscall*": "* ! Errno.*", "golang.org/x/sys/*": "*", "plugin": "*", "log/syslog": "*", "testing": "*", "weak": "*",
	"os":        "* ! Err* Is* Stdout Stderr Exit Expand NewSyscallError File.Write File.WriteString FileMode.* FileInfo.* PathError.* LinkError.*",
	"os/*":      "* ! Err*",
	"io/ioutil": "ReadFile ReadDir Temp* WriteFile", "path/filepath": "Abs EvalSymlinks Glob Walk*", "fmt": "Scan*", "log": "Set* Default",
	"flag": "* ! NewFlagSet Flag* Value* Getter* Err* ContinueOnError UnquoteUsage", "expvar": "*",
	"net":           "Dial* Listen* Lookup* Resolve* Interface* File* DefaultResolver",
	"net/http":      "Get Head Post* ListenAnd* Serve ServeTLS ServeFile FileServer Dir.* Client.* Transport.* Server.* Default* ProxyFromEnvironment Request.ParseMultipartForm",
	"net/http/*":    "NewServer NewTLSServer NewUnstartedServer NewSingleHostReverseProxy ReverseProxy.* Handler.* Serve DumpRequestOut",
	"net/textproto": "Dial", "net/rpc*": "Dial*", "net/smtp": "Dial SendMail", "crypto/tls": "Dial* Listen Load*", "crypto/x509": "SystemCertPool Certificate.Verify",
	"database/sql": "Open*", "archive/zip": "OpenReader", "debug/*": "Open ReadFile", "go/build": "*", "go/importer": "*", "go/parser": "ParseDir",
	"text/template": "ParseFiles ParseGlob Template.ParseFiles Template.ParseGlob", "html/template": "ParseFiles ParseGlob Template.ParseFiles Template.ParseGlob",
	"mime": "TypeByExtension ExtensionsByType", "mime/multipart": "NewWriter Reader.ReadForm",
	"time":       "Now Since Until Sleep After AfterFunc Tick NewTi* Local LoadLocation Time.Local",
	"context":    "WithTimeout* WithDeadline*",
	"math/rand*": "* ! New* Rand.* Source* Zipf.* PCG.* ChaCha8.*", "crypto/rand": "*", "hash/maphash": "*",
	"runtime":   "* ! KeepAlive Gosched GC SetFinalizer Error.* FuncForPC Func.Name",
	"runtime/*": "*",
}

// standardOutside returns how a name is spelled, if it is one that tests must not come to.
func standardOutside(path, name string) string {
	if source.ChangesLibrary(path, name) {
		return path + "." + name
	}
	for paths, names := range outside {
		listed, excepted, _ := strings.Cut(names, "!")
		if source.Matches(paths, path) && source.Matches(listed, name) && !source.Matches(excepted, name) {
			return path + "." + name
		}
	}
	return ""
}

// harmful is the part of that which can do damage.
func harmful(path, name string) string {
	if source.Matches("os* net* syscall io/ioutil database/sql C golang.org/x/sys/*", path) && !source.Matches("Args Get* Lookup* File FileInfo FileMode Stdin O_* Mode* Path*", name) {
		return standardOutside(path, name)
	}
	return ""
}

// forbidden says why a test must not use something, or returns nothing. The package's own functions are watched as they run.
func (c *code) forbidden(object types.Object) string {
	why, known := c.reasons[object]
	if known || object == nil || object.Pkg() == nil {
		return why
	}
	path, name, bare := object.Pkg().Path(), object.Name(), object.Name()
	f, isFunc := object.(*types.Func)
	if isFunc && f.Signature().Recv() != nil {
		name, bare = typeName(f.Signature().Recv().Type())+"."+name, "."+name
	}
	_, isType := object.(*types.TypeName)
	_, isConstant := object.(*types.Const)
	switch imported, isImport := object.(*types.PkgName); {
	case isImport && imported.Imported().Path() == "C":
		why = "C"
	case isConstant || object.Pkg() == c.Types || !isFunc && object.Parent() != object.Pkg().Scope():
	case c.linked[path] == nil || c.linked[path].Standard:
		if !isType {
			why = standardOutside(path, name)
		}
	case isType:
		why = c.linked[path].Mentions(bare, true, harmful)
	default:
		why = cmp.Or(standardOutside(path, name), c.linked[path].Mentions(bare, false, func(path, name string) string {
			if path == "os" && source.Matches("File FileInfo FileMode", name) {
				return ""
			}
			return standardOutside(path, name)
		}))
	}
	c.reasons[object] = why
	return why
}

// forbiddenIn looks at the code of a node that runs with it, which leaves out the functions that it only defines.
func (c *code) forbiddenIn(node ast.Node, followCalls bool) (why string) {
	ast.Inspect(node, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			if literal, ok := ast.Unparen(n.Fun).(*ast.FuncLit); ok {
				why = cmp.Or(why, c.forbiddenIn(literal.Body, followCalls))
			} else if name, ok := n.Fun.(*ast.Ident); ok && followCalls {
				for _, d := range c.reach(c.declarationOf(c.Info.Uses[name])) {
					why = cmp.Or(why, c.forbiddenIn(d.Node, false))
				}
			}
		case *ast.Ident:
			why = cmp.Or(why, c.forbidden(c.Info.Uses[n]))
		}
		return why == ""
	})
	return why
}

// taintVariables forbids the package's variables that start from something forbidden.
func (c *code) taintVariables() {
	for _, initializer := range c.Info.InitOrder {
		for _, v := range initializer.Lhs {
			c.reasons[v] = c.forbiddenIn(initializer.Rhs, true)
		}
	}
	for _, d := range c.declarations {
		f, ok := d.Node.(*ast.FuncDecl)
		if !ok || f.Name.Name != "init" || f.Recv != nil || f.Body == nil {
			continue
		}
		if why := c.forbiddenIn(f.Body, true); why != "" {
			for _, v := range c.assignedIn(f.Body) {
				c.reasons[v] = why
			}
		}
	}
}

// taintFromTests forbids the variables that a test assigns to only once, and so leaves changed for whichever test comes next.
func (c *code) taintFromTests(tests [][]byte) {
	for _, text := range tests {
		file, _ := parser.ParseFile(token.NewFileSet(), "", text, 0) // it has been summarised
		for _, d := range file.Decls {
			counts := map[*types.Var]int{}
			for _, v := range c.assignedIn(d) {
				counts[v]++
			}
			for v, n := range counts {
				if n == 1 {
					c.reasons[v] = v.Name() + ", which a test changes"
				}
			}
		}
	}
}
