package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// goPromises asks the type checker for the exported names of the top-level packages, and for the fields of all JSON output.
func goPromises(t *testing.T) (found []string) {
	patterns := []string{"cratequake/cmd/cratequake", "cratequake/internal/report"}
	for _, p := range valueOf(packages.Load(&packages.Config{Mode: packages.NeedName}, "cratequake/..."))(t) {
		if p.Name != "main" && isPublic(p.PkgPath) {
			patterns = append(patterns, p.PkgPath)
		}
	}
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo}
	for _, p := range valueOf(packages.Load(config, patterns...))(t) {
		switch {
		case len(p.Errors) > 0:
			t.Fatal(p.Errors)
		case p.Name == "main":
			found = append(found, printedFields(p)...)
		case p.Name == "report":
			found = append(found, jsonFields("json stages.jsonl ", p.Types.Scope().Lookup("stageRow").Type(), nil)...)
		default:
			found = append(found, exportedNames(p.Types)...)
		}
	}
	return found
}

func isPublic(path string) bool {
	return strings.HasPrefix(path, "cratequake/") && !strings.Contains(path, "/internal/")
}

// typeText leaves out the names of parameters, on which no caller depends.
func typeText(of types.Type) string {
	if signature, ok := of.(*types.Signature); ok && signature.TypeParams() == nil {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for v := range tuple.Variables() {
				variables = append(variables, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(variables...)
		}
		of = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(of, (*types.Package).Name)
}

func exportedNames(p *types.Package) (found []string) {
	add := func(owner string, object types.Object, detail string) {
		if object.Exported() {
			found = append(found, strings.TrimSpace(fmt.Sprintf("go %s.%s %s", owner, object.Name(), detail)))
		}
	}
	for _, name := range p.Scope().Names() {
		switch object := p.Scope().Lookup(name).(type) {
		case *types.Const:
			detail := typeText(object.Type())
			if _, named := object.Type().(*types.Named); named && object.Val().Kind() == constant.String {
				detail += " = " + object.Val().ExactString()
			}
			add(p.Name(), object, detail)
		case *types.TypeName:
			if !object.Exported() {
				continue
			}
			add(p.Name(), object, "")
			for _, method := range typeutil.IntuitiveMethodSet(object.Type(), nil) {
				add(p.Name()+"."+name, method.Obj(), typeText(method.Type()))
			}
			if fields, ok := object.Type().Underlying().(*types.Struct); ok {
				for i := range fields.NumFields() {
					add(p.Name()+"."+name, fields.Field(i), typeText(fields.Field(i).Type()))
				}
			}
		default:
			add(p.Name(), object, typeText(object.Type()))
		}
	}
	return found
}

// printers names the output of the functions that are not called after their command.
var printers = map[string]string{
	"follow": "check", "printBlockers": "undecided", "printSubjects": "dry-run", "printReduction": "reduce", "listToolchains": "toolchainList",
	"printCauses": "causes", "printChanges": "causes", "bisectExperiment": "bisect", "grep": "log",
}

// printedFields follows each call of emit, answer and answerTable, which are the only ways to stdout under --json.
func printedFields(p *packages.Package) (found []string) {
	for _, file := range p.Syntax {
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok || strings.HasPrefix(function.Name.Name, "answer") {
				continue
			}
			output := cmp.Or(printers[function.Name.Name], strings.TrimSuffix(function.Name.Name, "Command"))
			for node := range ast.Preorder(function) {
				if name, ok := node.(*ast.Ident); ok && (name.Name == "emit" || name.Name == "answer" || name.Name == "answerTable") {
					for printed := range p.TypesInfo.Instances[name].TypeArgs.Types() {
						found = append(found, jsonFields("json "+output+" ", printed, nil)...)
					}
				}
			}
		}
	}
	return found
}

// jsonFields lists the path and the JSON type of each value. It does not go into a type that it is within already.
func jsonFields(path string, of types.Type, within []types.Type) (found []string) {
	if of.String() == "time.Time" {
		return []string{path + " time"}
	}
	if slices.Contains(within, of) {
		return []string{path + " object"}
	}
	switch shape := of.Underlying().(type) {
	case *types.Pointer:
		return jsonFields(path, shape.Elem(), within)
	case *types.Slice:
		if types.Identical(shape.Elem(), types.Typ[types.Byte]) {
			return nil
		}
		return jsonFields(path+"[]", shape.Elem(), within)
	case *types.Map:
		return jsonFields(path+".*", shape.Elem(), within)
	case *types.Struct:
		for i := range shape.NumFields() {
			field := shape.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ","); {
			case name == "" && field.Embedded():
				found = append(found, jsonFields(path, field.Type(), append(within, of))...)
			case name != "-" && field.Exported():
				found = append(found, jsonFields(path+"."+cmp.Or(name, field.Name()), field.Type(), append(within, of))...)
			}
		}
	case *types.Basic:
		if shape.Info()&types.IsNumeric != 0 {
			return []string{path + " number"}
		}
		return []string{path + " " + shape.Name()}
	}
	return found
}
