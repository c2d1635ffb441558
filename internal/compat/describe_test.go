package compat

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// api describes packages, a line for each thing that a program can rely on. It leaves out
// what no program can: the names of parameters, and where an aliased type is declared.
type api struct {
	public  []*types.Package
	aliases map[*types.TypeName]*types.TypeName // the public name of a type that has no other
	subject string
	leaks   []string
}

func newAPI(public ...*types.Package) *api {
	a := &api{public: public, aliases: map[*types.TypeName]*types.TypeName{}}
	for _, p := range public {
		for _, object := range exported(p) {
			if alias, ok := object.(*types.TypeName); ok && alias.IsAlias() {
				target, ok := types.Unalias(alias.Type()).(*types.Named)
				if ok && !a.nameable(target.Obj()) && strings.HasPrefix(target.Obj().Pkg().Path(), module+"/") {
					a.aliases[target.Obj()] = alias
				}
			}
		}
	}
	return a
}

func exported(p *types.Package) (objects []types.Object) {
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			objects = append(objects, object)
		}
	}
	return objects
}

// nameable says whether a type is Go's own, or an exported one of a public package.
func (a *api) nameable(name *types.TypeName) bool {
	if name.Pkg() == nil {
		return true
	}
	host, _, _ := strings.Cut(name.Pkg().Path(), "/")
	return name.Exported() && (!strings.Contains(host, ".") || slices.Contains(a.public, name.Pkg()))
}

func (a *api) describe(p *types.Package) (lines []string) {
	for _, object := range exported(p) {
		a.subject = p.Name() + "." + object.Name()
		var facts []string
		switch object := object.(type) {
		case *types.Const:
			facts = []string{" const " + a.spell(object.Type()) + " = " + object.Val().ExactString()}
		case *types.Var:
			facts = []string{" var " + a.spell(object.Type())}
		case *types.Func:
			facts = []string{" func " + a.typeParameters(object.Signature().TypeParams()) + a.signature(object.Signature())}
		case *types.TypeName:
			facts = a.definition(object)
		}
		for _, fact := range facts {
			lines = append(lines, a.subject+fact)
		}
	}
	return lines
}

func (a *api) definition(name *types.TypeName) (facts []string) {
	named, ok := types.Unalias(name.Type()).(*types.Named)
	if name.IsAlias() && (!ok || a.aliases[named.Obj()] != name) {
		return []string{" type = " + a.spell(name.Type())}
	}
	head := " type " + a.typeParameters(named.TypeParams())
	switch shape := named.Underlying().(type) {
	case *types.Interface: // on one line, since a further method breaks those who implement it
		return []string{head + a.spell(shape)}
	case *types.Struct:
		facts = append([]string{head + "struct"}, a.fields(shape)...)
		// Nobody compares what is all hidden, as a Client is.
		if len(facts) > 1 && named.TypeParams() == nil && types.Comparable(named) {
			facts = append(facts, " is comparable")
		}
	default:
		facts = []string{head + a.spell(shape)}
	}
	ofValues := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if name := method.Obj().Name(); method.Obj().Exported() {
			kind := " method "
			if ofValues.Lookup(nil, name) == nil {
				kind = " pointer method "
			}
			facts = append(facts, "."+name+kind+a.signature(method.Type().(*types.Signature)))
		}
	}
	return facts
}

func (a *api) fields(s *types.Struct) (facts []string) {
	for i, field := range slices.Collect(s.Fields()) {
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		switch promoted, isStruct := inner.Underlying().(*types.Struct); {
		case field.Exported():
			fact := "." + field.Name() + " field " + a.spell(field.Type())
			if field.Embedded() {
				fact += " embedded"
			}
			if s.Tag(i) != "" {
				fact += " `" + s.Tag(i) + "`"
			}
			facts = append(facts, fact)
		case field.Embedded() && isStruct:
			facts = append(facts, a.fields(promoted)...)
		}
	}
	return facts
}

func (a *api) typeParameters(list *types.TypeParamList) string {
	if list == nil {
		return ""
	}
	var all []string
	for parameter := range list.TypeParams() {
		all = append(all, a.spell(parameter)+" "+a.spell(parameter.Constraint()))
	}
	return "[" + strings.Join(all, ", ") + "] "
}

func (a *api) signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (all []string) {
		for v := range tuple.Variables() {
			all = append(all, a.spell(v.Type()))
		}
		return all
	}
	parameters, results := spellAll(s.Params()), strings.Join(spellAll(s.Results()), ", ")
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + strings.Join(parameters, ", ") + ") " + results)
}

// spell writes a type, and notes each one in it that is neither public nor Go's own.
func (a *api) spell(t types.Type) string {
	// A later Go may turn one of its types into an alias, so those keep the name that Ordo used.
	if alias, ok := t.(*types.Alias); ok && a.nameable(alias.Obj()) && !slices.Contains(a.public, alias.Obj().Pkg()) {
		return a.name(alias.Obj(), alias.TypeArgs())
	}
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return a.name(t.Obj(), t.TypeArgs())
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + a.spell(t.Elem())
	case *types.Signature:
		return "func" + a.signature(t)
	case *types.Struct:
		return "struct{" + strings.Join(a.fields(t), "; ") + "}"
	case *types.Union:
		var terms []string
		for term := range t.Terms() {
			terms = append(terms, map[bool]string{true: "~"}[term.Tilde()]+a.spell(term.Type()))
		}
		return strings.Join(terms, " | ")
	case *types.Interface:
		var parts []string
		for embedded := range t.EmbeddedTypes() {
			parts = append(parts, a.spell(embedded))
		}
		for method := range t.ExplicitMethods() {
			parts = append(parts, method.Name()+a.signature(method.Signature()))
		}
		slices.Sort(parts)
		return "interface{" + strings.Join(parts, "; ") + "}"
	default:
		return t.String()
	}
}

func (a *api) name(name *types.TypeName, arguments *types.TypeList) string {
	if alias := a.aliases[name]; alias != nil {
		name = alias
	}
	if !a.nameable(name) {
		a.leaks = append(a.leaks, a.subject+" shows "+name.Pkg().Path()+"."+name.Name())
	}
	text := name.Name()
	if name.Pkg() != nil {
		text = name.Pkg().Name() + "." + text
	}
	if arguments.Len() == 0 {
		return text
	}
	var all []string
	for argument := range arguments.Types() {
		all = append(all, a.spell(argument))
	}
	return text + "[" + strings.Join(all, ", ") + "]"
}
