package rules

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Each key, with an example of its value.
var (
	fileKeys = map[string]string{"policy": `"require-all"`, "report": `"tls.jsonl"`, "metrics": `"app.prom"`}
	ruleKeys = map[string]string{
		"name": `"payments"`, "role": `"client"`, "hosts": `["*.example.com"]`, "addresses": `["10.0.0.0/8"]`, "ports": "[443]",
		"policy": `"require-kex"`, "until": "2030-06-30", "roots": `["root.pem"]`, "crls": `["root.crl"]`, "crl_partial": "true",
		"cert": `"node.pem"`, "key": `"node.key"`, "trust_anchors": `["32473.1"]`,
	}
)

// A keyAt is a key of one rule, or with an empty name the rule itself.
type keyAt struct {
	rule int
	name string
}

// lines has the line of each key, which the decoder does not give.
type lines map[keyAt]int

// findKeys notes those, and refuses any key or table that we do not know. It leaves faults of syntax to the decoder.
func (f *File) findKeys(text []byte) error {
	f.lines = make(lines)
	var parser unstable.Parser
	parser.Reset(text)
	for rule, line, counted := top, 1, 0; parser.NextExpression(); {
		expression := parser.Expression()
		var parts []string
		for key := expression.Key(); key.Next(); {
			offset := int(key.Node().Raw.Offset)
			line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
			parts = append(parts, string(key.Node().Data))
		}
		name, known, what := strings.Join(parts, "."), fileKeys, "a file"
		if rule != top {
			known, what = ruleKeys, "a rule"
		}
		var err error
		switch {
		case expression.Kind == unstable.ArrayTable && name == "rule":
			rule, name = rule+1, ""
		case expression.Kind != unstable.KeyValue || name == "rule":
			err = fmt.Errorf("%q is not a table that a file of rules has; begin each rule with the line [[rule]]", name)
		case known[name] == "" && fileKeys[name] != "":
			err = fmt.Errorf("%s is for the whole file; move it above the first [[rule]]", name)
		case known[name] == "" && ruleKeys[name] != "":
			err = fmt.Errorf("%s is for a rule; put the line [[rule]] above it", name)
		case known[name] == "":
			err = fmt.Errorf("unknown key %q; the keys of %s are %s", name, what, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case expression.Value().Kind == unstable.Array && expression.Value().Child() == nil:
			err = fmt.Errorf("%s is an empty list; fill it, as in %s = %s, or remove the key", name, name, known[name])
		case isNested(expression.Value()):
			err = withExample(wrongKind, name)
		}
		if err != nil {
			return &Error{f.Path, line, err}
		}
		f.lines[keyAt{rule, name}] = line
	}
	return nil
}

// isNested reports whether a value is a table, or a list of lists or tables. No key takes one, and the decoder gives no line for it.
func isNested(value *unstable.Node) bool {
	for child := value.Children(); value.Kind == unstable.Array && child.Next(); {
		if kind := child.Node().Kind; kind == unstable.Array || kind == unstable.InlineTable {
			return true
		}
	}
	return value.Kind == unstable.InlineTable
}

const wrongKind = "the value is of the wrong kind"

func withExample(text, key string) error {
	return fmt.Errorf("%s; write it once, as in %s = %s", text, key, cmp.Or(ruleKeys[key], fileKeys[key]))
}

// explain adds to the decoder's error how the key at that line is written.
func (l lines) explain(line int, err error) error {
	var key string
	var from int // its line, which is an earlier one for a long list
	for k, at := range l {
		if from < at && at <= line {
			key, from = k.name, at
		}
	}
	switch text := strings.TrimPrefix(err.Error(), "toml: "); {
	case key != "" && strings.Contains(text, "cannot decode"): // which goes on to name our own types
		return withExample(wrongKind, key)
	case key != "" && from == line:
		return withExample(text, key)
	default:
		return fmt.Errorf("%s; the file must be TOML, with text in straight double quotes, and a Windows path in single ones", text)
	}
}
