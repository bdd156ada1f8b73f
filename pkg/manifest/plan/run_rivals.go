package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// No server has a lock or a conditional write. So a run looks again before and after the steps that could undo
// what another run, or a person, has done since the plan was made.

// putUser sets a user's secret. On MinIO that request sets the status too, and makes the user if there is none.
func (r *run) putUser(ctx context.Context, do step) error {
	admin := r.current.admin
	before, existed := r.current.Users[do.name]
	credential := r.awaitingStep[do.entry()]
	status := do.status
	if existed || credential != nil && credential.generated {
		latest, err := admin.User(ctx, do.name)
		switch {
		case errors.Is(err, iam.AccessDenied), !existed && errors.Is(err, iam.NoSuchUser):
		case err != nil:
			return err
		case !existed:
			return iam.Errorf(iam.Conflict, "another run has just made it, with a secret of its own")
		case latest.Status == iam.Disabled && before.Status == iam.Enabled && status == iam.Enabled:
			status = iam.Disabled
			r.mutex.Lock()
			r.exceptions.addf("disabled by somebody during the run, and left so: user %s", do.name)
			r.mutex.Unlock()
		}
	}
	secret := r.desired.Users[do.name].SecretKey
	if existed {
		return admin.Writer().PutUserSecret(ctx, do.name, secret, status)
	}
	return admin.Writer().PutUser(ctx, do.name, secret, status)
}

// settleGeneratedSecrets reads the server again once the generated secrets are on it. It delivers the new keys that
// are still wanted, and withdraws the others.
func (r *run) settleGeneratedSecrets(ctx context.Context) error {
	made := slices.DeleteFunc(slices.Clone(r.deliveries), func(credential *delivery) bool {
		return !credential.generated || !r.sentSecrets[credential]
	})
	if len(made) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	failures := make([]error, len(made))
	indexes := make([]int, len(made))
	for i := range indexes {
		indexes[i] = i
	}
	// One failure must not keep the other keys from their files, so none is returned to forEach.
	signIn := func(i int) error {
		failures[i] = r.checkRenewalSignsIn(ctx, made[i])
		return nil
	}
	var latest *snapshot
	var rivals map[*delivery]string
	err := parallel.All(
		func() (err error) { latest, rivals, err = r.awaitRivals(ctx, made); return err },
		func() error { return forEach(ctx, indexes, signIn) },
	)
	if err != nil {
		return fmt.Errorf("reading the new secrets back: %w", err)
	}
	r.noteEarlierKeys(latest)
	err = forEach(ctx, indexes, func(i int) error {
		credential := made[i]
		failures[i] = cmp.Or(r.checkStillWanted(credential, latest, rivals[credential]), failures[i])
		switch {
		case !credential.byName:
		case failures[i] != nil:
			r.withdrawKey(ctx, credential)
		default:
			failures[i] = r.deliver(credential)
		}
		return nil
	})
	return cmp.Or(err, cmp.Or(failures...))
}

// checkRenewalSignsIn tries a key that is to take the place of a working one.
func (r *run) checkRenewalSignsIn(ctx context.Context, credential *delivery) error {
	if !credential.renews {
		return nil
	}
	if err := r.current.admin.AwaitSignIn(ctx, credential.AccessKey, credential.SecretKey); err != nil {
		return fmt.Errorf("%s keeps its old key: %w", credential.title, err)
	}
	return nil
}

// awaitRivals returns the server's state and, for each new key, any key of its name that another run has just made.
// Of two runs that see each other's keys, the one that is outranked gives way at once. The other waits
// for that, and gives way too if it does not come, as when the first had finished before it could see anything.
func (r *run) awaitRivals(ctx context.Context, made []*delivery) (*snapshot, map[*delivery]string, error) {
	parents := map[string]bool{}
	for _, credential := range made {
		parents[r.desired.ServiceAccounts[credential.AccessKey].ParentUser] = true
	}
	options := client.StateOptions{
		AllowCleartext: r.options.AllowCleartext,
		KeysOf:         func(user string) bool { return parents[user] },
	}
	latest := *r.current
	var rivals map[*delivery]string
	schedule := retry.Schedule{FirstPause: 50 * time.Millisecond, LongestPause: time.Second, Tries: 6}
	errRivalRemains := errors.New("the other run has not given way")
	err := schedule.Do(ctx, func(err error) bool { return errors.Is(err, errRivalRemains) }, func() (err error) {
		latest.Snapshot, err = r.readAgain(ctx, made, options)
		if err != nil {
			return err
		}
		rivals = r.rivalsIn(latest.State, made)
		first := slices.IndexFunc(made, func(credential *delivery) bool { return rivals[credential] != "" })
		if first >= 0 && r.outranks(&latest, made[first].AccessKey, rivals[made[first]]) {
			return errRivalRemains
		}
		return nil
	})
	if err != nil && !errors.Is(err, errRivalRemains) {
		return nil, nil, err
	}
	overwritable := map[string]string{}
	for _, credential := range made {
		if !credential.byName {
			overwritable[credential.AccessKey] = credential.SecretKey
		}
	}
	return &latest, rivals, latest.compareSecretsBySigningIn(ctx, overwritable)
}

func (r *run) rivalsIn(latest *iam.State, made []*delivery) map[*delivery]string {
	newcomers := map[keyName]string{}
	for accessKey, key := range latest.ServiceAccounts {
		if !hasCredential(r.current.State, accessKey) && !hasCredential(r.desired, accessKey) {
			newcomers[keyName{key.ParentUser, key.Name}] = accessKey
		}
	}
	rivals := map[*delivery]string{}
	for _, credential := range made {
		if key := r.desired.ServiceAccounts[credential.AccessKey]; credential.byName {
			rivals[credential] = newcomers[keyName{key.ParentUser, key.Name}]
		}
	}
	return rivals
}

// checkStillWanted says why a new secret must not be used, given the server as it is now.
func (r *run) checkStillWanted(credential *delivery, latest *snapshot, rival string) error {
	conflict := func(format string, args ...any) error {
		return iam.Errorf(iam.Conflict, "%s: %s", credential.title, fmt.Sprintf(format, args...))
	}
	renewed := latest.ServiceAccounts[credential.Replaces]
	planned := r.desired.ServiceAccounts[credential.Replaces]
	_, userExisted := r.current.Users[r.current.onlyUser]
	switch {
	case rival != "" && r.current.onlyUser != "" && !userExisted && !r.lostUserToRival(latest):
		return conflict("another run has just made the key %s for it, or an import stored that before the user existed; "+
			"it has the user's rights, and this run's is withdrawn", rival)
	case rival != "":
		return conflict("another run has just made the key %s for it, so this run's is withdrawn", rival)
	case r.lostUserToRival(latest):
		return conflict("another run has just made its user too, so this run's key is withdrawn")
	case secretsDiffer(latest.secretOf(credential.AccessKey), credential.SecretKey):
		return conflict("another run has replaced the secret that this one generated")
	case !credential.renews:
		return nil
	case renewed.Status != iam.Enabled || !sameDocument(renewed.Policy, planned.Policy, r.current.server):
		return conflict("its key %s was revoked or changed during the run, so it is not renewed", credential.Replaces)
	default:
		return nil
	}
}
