package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/itchyny/gojq"

	"github.com/rcadm/rcadm/pkg/iam"
)

func encodeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (p *Printer) printJSON(ctx context.Context, result any) error {
	if p.filter == nil {
		return encodeJSON(p.out, result)
	}
	values, err := p.filter.apply(ctx, result)
	if err != nil {
		// The command has run, and its result may hold a secret that exists nowhere else.
		if encodeErr := encodeJSON(p.out, result); encodeErr != nil {
			return encodeErr
		}
		return iam.Errorf(iam.InvalidInput, "--jq failed, so the whole result is printed: %w", err)
	}
	for _, value := range values {
		text, isText := value.(string)
		switch {
		case isText && p.out.width > 0:
			p.Line(Text(text))
		case isText:
			fmt.Fprintln(p.out, text)
		default:
			compact, err := gojq.Marshal(value)
			if err != nil {
				return err
			}
			fmt.Fprintf(p.out, "%s\n", compact)
		}
	}
	return nil
}

// filter is a compiled jq expression.
type filter struct{ code *gojq.Code }

func newFilter(expression string) (*filter, error) {
	query, err := gojq.Parse(expression)
	if err != nil {
		return nil, iam.Errorf(iam.InvalidInput, "--jq: %w", err)
	}
	code, err := gojq.Compile(query)
	if err != nil {
		return nil, iam.Errorf(iam.InvalidInput, "--jq: %w", err)
	}
	return &filter{code}, nil
}

func (f *filter) apply(ctx context.Context, result any) ([]any, error) {
	encoded, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	var input any
	if err := json.Unmarshal(encoded, &input); err != nil {
		return nil, err
	}
	var values []any
	for outputs := f.code.RunWithContext(ctx, input); ; {
		value, more := outputs.Next()
		if !more {
			return values, nil
		}
		if err, failed := value.(error); failed {
			return nil, err
		}
		values = append(values, value)
	}
}
