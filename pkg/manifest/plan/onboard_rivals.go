package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// No server has a conditional write. So Onboard looks for its user just before it makes it, and like Apply it lists
// the user's keys once it has made its own: of two runs, the later to list sees both keys.

// makeApplication takes the first steps of a run of Onboard whose user is new, and removes them from the schedule.
// The look for the user goes beside its buckets and policy. Then one import makes the user, its key and
// its attachment, if the caller may import, and so finishes the run.
func (r *run) makeApplication(ctx context.Context, steps *schedule) (isDone bool, _ error) {
	first := steps.phases[phaseCreateUnused]
	at := slices.IndexFunc(first, func(do step) bool { return do.operation == opPutUser })
	if !r.isOnboarding || at < 0 {
		return false, nil
	}
	user := first[at]
	steps.phases[phaseCreateUnused] = []step{user}
	rest := steps.allSteps()
	var mayImport bool
	err := parallel.All(
		func() error { return r.runPhase(ctx, slices.Delete(first, at, at+1)) },
		func() error { return r.checkUserIsMissing(ctx, user.name) },
		func() error { mayImport = r.mayImportAtOnce(ctx, rest); return nil },
		func() error { r.current.admin.PrepareToEndLeftovers(ctx); return nil },
	)
	if err = cmp.Or(err, ctx.Err()); err != nil || !mayImport {
		return false, err
	}
	r.imports.permitted = true
	if err = r.runBatch(ctx, rest); isRefusal(err) {
		// The user comes first, so no key was made. The steps' own routes say better what is wrong.
		r.imports.permitted = false
		clear(r.sentSecrets)
		return false, nil
	}
	if err != nil {
		_ = r.clearLeftovers(ctx) // The user may have been made. The first failure is the one to report.
		return true, err
	}
	var isAlone bool
	looked := make(chan struct{})
	r.isKnownAlone = func() bool { <-looked; return isAlone }
	return true, parallel.All(
		func() error { return r.settleGeneratedSecrets(ctx) },
		func() error {
			keys := slices.Collect(maps.Values(r.desired.ServiceAccounts))
			isAlone = len(keys) == 1 && r.current.admin.IsKnownAlone(context.WithoutCancel(ctx), keys[0])
			close(looked)
			if isAlone {
				return nil
			}
			return r.clearLeftovers(ctx)
		},
	)
}

func (r *run) checkUserIsMissing(ctx context.Context, name string) error {
	_, err := r.current.admin.User(ctx, name)
	if err == nil {
		return iam.Errorf(iam.Conflict, "user %s: another run has just made it, with a secret of its own", name)
	}
	return ignoring(ignoring(err, iam.NoSuchUser), iam.AccessDenied)
}

// mayImportAtOnce reports whether one import can take the steps. Those of a snapshot of one new user need no order:
// nobody has the user's secret or its key's until all are done. A narrowed caller's key must be compared with
// the caller's own rights, which only the usual route does.
func (r *run) mayImportAtOnce(ctx context.Context, steps []step) bool {
	caller := r.current.caller.Type
	ability := importAbility{permitted: true, mayCarrySecrets: r.imports.mayCarrySecrets}
	needsOwnRoute := func(do step) bool { return !r.canImport(ability, do) }
	return r.current.onlyUser != "" && (caller == iam.TypeRoot || caller == iam.TypeUser) &&
		!slices.ContainsFunc(steps, needsOwnRoute) &&
		r.current.admin.Writer().Import(ctx, iam.NewState(), false) == nil
}

// readAgain reads what the snapshot covers as it is now, once the run has made its keys.
func (r *run) readAgain(ctx context.Context, made []*delivery, options client.StateOptions) (client.Snapshot, error) {
	admin, name := r.current.admin, r.current.onlyUser
	if name == "" {
		return admin.State(ctx, options)
	}
	latest := &snapshot{Snapshot: client.Snapshot{State: iam.NewState()}, admin: admin, onlyUser: name}
	if _, existed := r.current.Users[name]; existed {
		return latest.Snapshot, ignoring(latest.readOnlyKeys(ctx), iam.NoSuchUser)
	}
	user := r.desired.Users[name]
	latest.Users[name] = user
	var others []iam.ServiceAccount
	err := parallel.All(
		func() (err error) {
			if r.isKnownAlone != nil && r.isKnownAlone() {
				return nil
			}
			others, err = admin.KeysBeside(ctx, r.desired.ServiceAccounts[made[0].AccessKey])
			// Without the listing, the user's secret still shows a rival that made the user after this run did.
			return ignoring(ignoring(err, iam.NoSuchUser), iam.AccessDenied)
		},
		func() error { return latest.compareSecretsBySigningIn(ctx, map[string]string{name: user.SecretKey}) },
	)
	for _, key := range others {
		latest.ServiceAccounts[key.AccessKey] = key
	}
	return latest.Snapshot, err
}

// noteEarlierKeys names the keys that an import had stored for an application before its user existed.
// They are not removed, since whoever imported them may have meant them to work.
func (r *run) noteEarlierKeys(latest *snapshot) {
	name := r.current.onlyUser
	if _, existed := r.current.Users[name]; name == "" || existed {
		return
	}
	earlier := slices.DeleteFunc(sortedNames(latest.ServiceAccounts), func(accessKey string) bool {
		return latest.ServiceAccounts[accessKey].Name == ApplicationKeyName
	})
	r.notes.addEarlierKeys(name, earlier)
}

// outranks reports whether this run should keep its key, and a rival withdraw. Of runs that both made the user,
// that is the one whose secret it has. Otherwise it is the one with the earlier access key.
func (r *run) outranks(latest *snapshot, ownKey, rivalKey string) bool {
	if name := r.current.onlyUser; name != "" && latest.secretOf(name) != "" {
		return !r.lostUserToRival(latest)
	}
	return ownKey < rivalKey
}

// lostUserToRival reports whether readAgain found that another run made the same new user.
func (r *run) lostUserToRival(latest *snapshot) bool {
	name := r.current.onlyUser
	return name != "" && secretsDiffer(latest.secretOf(name), r.desired.Users[name].SecretKey)
}
