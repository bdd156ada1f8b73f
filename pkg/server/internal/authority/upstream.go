package authority

import "context"

// metaUpstream is present if the folder's last long-running server had an upstream. It is kept in the store,
// so that a backup holds it.
const metaUpstream = "upstream"

// HadUpstream reports whether the buckets are in an upstream store, so that their records do not stand for them.
func (a *Authority) HadUpstream(ctx context.Context) (had bool, err error) {
	err = a.view(ctx, func(r *records) error {
		had = r.has(kindMeta, metaUpstream)
		return nil
	})
	return had, err
}

// NoteUpstream records what HadUpstream reports.
func (a *Authority) NoteUpstream(ctx context.Context, has bool) error {
	if had, err := a.HadUpstream(ctx); err != nil || had == has {
		return err
	}
	return a.update(ctx, func(r *records) error {
		if has {
			r.putRaw(kindMeta, metaUpstream, []byte("true"))
		} else {
			r.delete(kindMeta, metaUpstream)
		}
		return nil
	})
}
