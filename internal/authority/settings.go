package authority

import (
	"context"
	"maps"
)

// Settings holds the server's live configuration by name. Values may hold secrets, and are sealed in the store.
type Settings map[string]string

const actionConfigure = "admin:ConfigUpdate"

func (r *records) settings() Settings {
	settings := Settings{}
	r.fail(r.reader.Scan(kindSettings, "", func(name string, sealed []byte) bool {
		settings[name] = r.secret(kindSettings, name, sealed)
		return true
	}))
	return settings
}

// Settings returns the settings for the server's own use.
func (a *Authority) Settings(ctx context.Context) (settings Settings, err error) {
	err = a.view(ctx, func(r *records) error {
		settings = r.settings()
		return nil
	})
	return settings, err
}

// ChangeSettings stores what edit makes of the settings. Edit may run more than once, and holds up other writes.
// The audit log gets only the target.
func (a *Authority) ChangeSettings(ctx context.Context, caller *Caller, target string, edit func(Settings) error) error {
	return a.change(ctx, caller, about(target), func(o operation) error {
		if err := o.require(actionConfigure); err != nil {
			return err
		}
		before := o.settings()
		after := maps.Clone(before)
		if err := edit(after); err != nil {
			return err
		}
		for name := range before {
			if _, kept := after[name]; !kept {
				o.delete(kindSettings, name)
			}
		}
		for name, value := range after {
			if old, existed := before[name]; !existed || old != value {
				o.putRaw(kindSettings, name, o.sealer.seal(kindSettings, name, value))
			}
		}
		return nil
	})
}
