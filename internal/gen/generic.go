package gen

import (
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
)

var simple = []types.Type{types.Typ[types.Int], types.Typ[types.String], types.Typ[types.Float64], types.Typ[types.Uint], types.Typ[types.Bool], gotypes.Error}

// instantiate gives each type parameter the first simple type that suits it, or else what its constraint spells out.
// The instance is nil if that fails.
func instantiate(t types.Type, params *types.TypeParamList) (instance types.Type, args []types.Type) {
	if params.Len() == 0 {
		return t, nil
	}
	args = make([]types.Type, params.Len())
	for range params.Len() {
		for i := range args {
			contract := params.At(i).Constraint().Underlying().(*types.Interface)
			for _, candidate := range simple {
				if args[i] == nil && types.Satisfies(candidate, contract) {
					args[i] = candidate
				}
			}
			if core := coreOf(params.At(i)); args[i] == nil && core != nil {
				args[i] = substitute(core, args)
			}
		}
	}
	if slices.Contains(args, nil) {
		return nil, nil
	}
	instance, err := types.Instantiate(nil, t, args, true)
	if err != nil {
		return nil, nil
	}
	return instance, args
}

// coreOf returns the one type that a constraint such as ~[]E names.
func coreOf(param *types.TypeParam) types.Type {
	for embedded := range param.Constraint().Underlying().(*types.Interface).EmbeddedTypes() {
		if union, ok := embedded.(*types.Union); ok {
			return union.Term(0).Type()
		} else if !types.IsInterface(embedded) {
			return embedded
		}
	}
	return nil
}

// substitute returns nil if a type mentions a parameter that has no argument yet, or is beyond it.
func substitute(t types.Type, args []types.Type) types.Type {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return args[t.Index()]
	case *types.Basic:
		return t
	case *types.Slice:
		if elem := substitute(t.Elem(), args); elem != nil {
			return types.NewSlice(elem)
		}
	case *types.Pointer:
		if elem := substitute(t.Elem(), args); elem != nil {
			return types.NewPointer(elem)
		}
	case *types.Map:
		if key, elem := substitute(t.Key(), args), substitute(t.Elem(), args); key != nil && elem != nil {
			return types.NewMap(key, elem)
		}
	}
	return nil
}

// isInferred reports whether typed arguments always settle a function's type parameters.
func isInferred(s *types.Signature) bool {
	found := map[*types.TypeParam]bool{}
	var visit func(types.Type)
	visit = func(t types.Type) {
		switch t := types.Unalias(t).(type) {
		case *types.TypeParam:
			if core := coreOf(t); !found[t] {
				found[t] = true
				visit(core)
			}
		case *types.Map:
			visit(t.Key())
			visit(t.Elem())
		case interface{ Elem() types.Type }:
			visit(t.Elem())
		case *types.Named:
			for arg := range t.TypeArgs().Types() {
				visit(arg)
			}
		case *types.Signature:
			for _, v := range slices.Concat(slices.Collect(t.Params().Variables()), slices.Collect(t.Results().Variables())) {
				visit(v.Type())
			}
		}
	}
	for i := range s.Params().Len() {
		if !s.Variadic() || i < s.Params().Len()-1 {
			visit(s.Params().At(i).Type())
		}
	}
	return len(found) == s.TypeParams().Len()
}
