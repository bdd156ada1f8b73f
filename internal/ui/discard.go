package ui

import (
	"context"
	"os"
	"reflect"
)

// Discards reports whether printing a result would not show the secrets in it: stdout leads nowhere,
// or the filter gives the same for the result without them.
func (p *Printer) Discards(ctx context.Context, result, withoutSecrets any) bool {
	if p.leadsNowhere() {
		return true
	}
	if p.filter == nil {
		return false
	}
	shown, err := p.filter.apply(ctx, result)
	bare, bareErr := p.filter.apply(ctx, withoutSecrets)
	return err == nil && bareErr == nil && reflect.DeepEqual(shown, bare)
}

// leadsNowhere is also true of a stdout that was closed, which Go opens on the null device.
func (p *Printer) leadsNowhere() bool {
	file, isFile := p.stdout.(*os.File)
	if !isFile {
		return false
	}
	actual, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && actual.Mode()&os.ModeCharDevice != 0 && os.SameFile(actual, null)
}
