package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

const mendJSON = "look for a missing or extra comma, quote or bracket"

func (p *parser) parseJSON() *Value {
	// Unmarshal places a syntax error exactly; the token reader does not.
	if err := json.Unmarshal(p.data, new(json.RawMessage)); err != nil {
		offset := 0
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = int(syntax.Offset) - 1
		}
		at := p.positionOf(offset)
		return p.stop(at, p.mendFor(at.Line, true, mendJSON), "this is not valid JSON: %v", err)
	}
	tokens := json.NewDecoder(bytes.NewReader(p.data))
	tokens.UseNumber()
	return p.jsonValue(tokens, 1)
}

// nextToken returns the next token of valid JSON, and where it starts.
func (p *parser) nextToken(tokens *json.Decoder) (json.Token, Position) {
	start := int(tokens.InputOffset())
	for start < len(p.data) && strings.IndexByte(" \t\r\n,:", p.data[start]) >= 0 {
		start++
	}
	token, _ := tokens.Token() // the text was checked whole
	return token, p.positionOf(start)
}

func (p *parser) jsonValue(tokens *json.Decoder, depth int) *Value {
	token, at := p.nextToken(tokens)
	if !p.admit(at, depth, 0) {
		return nil
	}
	switch token := token.(type) {
	case string:
		return &Value{Kind: String, At: at, Text: token}
	case json.Number:
		return &Value{Kind: Number, At: at, Text: token.String()}
	case bool:
		return &Value{Kind: Bool, At: at, Text: strconv.FormatBool(token)}
	case json.Delim:
		if token == '[' {
			return p.jsonList(tokens, at, depth)
		}
		return p.jsonObject(tokens, at, depth)
	}
	return &Value{Kind: Null, At: at}
}

func (p *parser) jsonList(tokens *json.Decoder, at Position, depth int) *Value {
	list := &Value{Kind: List, At: at}
	for tokens.More() {
		item := p.jsonValue(tokens, depth+1)
		if item == nil {
			return nil
		}
		list.Items = append(list.Items, item)
	}
	p.nextToken(tokens)
	return list
}

func (p *parser) jsonObject(tokens *json.Decoder, at Position, depth int) *Value {
	object, seen := &Value{Kind: Object, At: at}, map[string]int{}
	for tokens.More() {
		token, keyAt := p.nextToken(tokens)
		key, _ := token.(string)
		value := p.jsonValue(tokens, depth+1)
		if value == nil {
			return nil
		}
		p.addMember(object, seen, Member{key, keyAt, value})
	}
	p.nextToken(tokens)
	return object
}
