package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// send sends a batch of steps, which all take the same route.
func (r *run) send(ctx context.Context, batch []step) error {
	writer := r.current.admin.Writer()
	first := batch[0]
	way := r.routeOf(first)
	onlyImportWorks := r.refusedWhileDisabled(first) && !r.imports.mustEnableToEdit
	switch {
	case way == routeImport && (len(batch) > 1 || onlyImportWorks):
		return r.sendImport(ctx, batch)
	case way == routeBulkKeyUpdate && len(batch) > 1:
		return writer.ReviseServiceAccounts(ctx, mapSteps(batch, r.keyRevision), r.options.AllowCleartext)
	case way == routeBulkUserRemoval && len(batch) > 1:
		return writer.RemoveUsers(ctx, mapSteps(batch, func(do step) string { return do.name }))
	}
	err := r.sendStep(ctx, first)
	if first.operation.removes() && errors.Is(err, iam.ErrNotFound) {
		return nil // For example, a key that went with its user in the same phase.
	}
	if first.operation == opRemoveGroup && isSuspensionGroup(first.name) && errors.Is(err, iam.ErrConflict) {
		return nil // Another run has users in it, and will remove it.
	}
	return err
}

// sendPatiently repeats a batch that may have failed only because of another that ran beside it.
func (r *run) sendPatiently(ctx context.Context, batch []step) error {
	clearsPolicies := func(do step) bool {
		return (do.operation == opSetUserPolicies || do.operation == opSetGroupPolicies) && len(do.names) == 0
	}
	mayClash := r.current.server.Apply.FailsToClearBesideWrites && slices.ContainsFunc(batch, clearsPolicies)
	schedule := retry.Schedule{FirstPause: 10 * time.Millisecond, LongestPause: 40 * time.Millisecond, Tries: 3}
	hasClashed := func(err error) bool { return mayClash && errors.Is(err, iam.Failed) }
	return schedule.Do(ctx, hasClashed, func() error { return r.send(ctx, batch) })
}

// sendStep sends one step by its own route.
func (r *run) sendStep(ctx context.Context, do step) (err error) {
	admin := r.current.admin
	writer := admin.Writer()
	switch do.operation {
	case opPutPolicy:
		document := cmp.Or(do.interim, r.desired.Policies[do.name])
		if r.current.Policies[do.name] == nil {
			return writer.PutNewPolicy(ctx, do.name, document)
		}
		err = writer.ReplacePolicy(ctx, do.name, document)
	case opRemovePolicy:
		err = admin.RemovePolicy(ctx, do.name)

	case opCreateGroup, opJoinGroup:
		err = writer.PutMembers(ctx, do.name, do.names)
	case opLeaveGroup:
		_, _, err = admin.RemoveMembers(ctx, do.name, do.names...)
	case opSetGroupStatus:
		_, _, err = admin.SetGroupStatus(ctx, do.name, do.status)
	case opSetGroupPolicies:
		err = writer.PutPolicies(ctx, client.Holder{Group: do.name}, do.names)
	case opRemoveGroup:
		err = admin.RemoveGroup(ctx, do.name)

	case opPutUser:
		err = r.putUser(ctx, do)
	case opSetUserStatus:
		_, _, err = admin.SetUserStatus(ctx, do.name, do.status)
	case opSetUserPolicies:
		err = writer.PutPolicies(ctx, client.Holder{User: do.name}, do.names)
	case opRemoveUser:
		err = admin.RemoveUser(ctx, do.name)

	case opCreateKey:
		err = writer.PutServiceAccount(ctx, r.desired.ServiceAccounts[do.name])
	case opUpdateKey:
		err = writer.ReviseServiceAccount(ctx, r.keyRevision(do))
	case opRetireKey:
		_, err = writer.RetireServiceAccount(ctx, r.desired.ServiceAccounts[do.name], r.retirements[do.name])
	case opRemoveKey:
		err = writer.RemoveServiceAccount(ctx, do.name)

	case opCreateBucket:
		err = r.createBucket(ctx, do.name)
	case opSetVersioning:
		err = writer.PutVersioning(ctx, do.name, r.desired.Buckets[do.name].Versioned)
	case opSetBucketPolicy:
		err = writer.PutBucketPolicy(ctx, do.name, do.document)

	case opSetProvider, opRemoveProvider, opSetPlugin, opRemovePlugin:
		err = r.sendSignIn(ctx, do)

	default:
		err = fmt.Errorf("operation %d has no route", do.operation)
	}
	return err
}

// keyRevision returns the edit that an opUpdateKey or opRetireKey makes.
func (r *run) keyRevision(do step) client.KeyRevision {
	desired := r.desired.ServiceAccounts[do.name]
	if do.operation == opUpdateKey {
		return client.KeyRevision{Before: r.current.ServiceAccounts[do.name], After: desired}
	}
	retired := desired
	retired.Expiration = endOfGrace(r.retirements[do.name], r.options.Now.now())
	return client.KeyRevision{Before: desired, After: retired}
}

func (r *run) sendImport(ctx context.Context, batch []step) error {
	entries := iam.NewState()
	var keysToDisable []client.KeyRevision
	for _, do := range batch {
		switch do.operation {
		case opPutPolicy:
			entries.Policies[do.name] = cmp.Or(do.interim, r.desired.Policies[do.name])
		case opSetGroupPolicies:
			entries.Groups[do.name] = iam.Group{Policies: iam.NameSet(do.names)}
		case opSetUserPolicies:
			user := entries.Users[do.name]
			user.Policies = iam.NameSet(do.names)
			entries.Users[do.name] = user
		case opPutUser:
			entries.Users[do.name] = iam.User{Status: do.status, SecretKey: r.desired.Users[do.name].SecretKey}
		case opCreateKey:
			desired := r.desired.ServiceAccounts[do.name]
			imported := desired
			if desired.Status != iam.Enabled {
				// MinIO imports every key as enabled. So this one gets a secret that nobody knows,
				// and its real secret only in the request that disables it.
				imported.Status = iam.Enabled
				imported.SecretKey = iam.NewSecret()
				keysToDisable = append(keysToDisable, client.KeyRevision{Before: imported, After: desired})
			}
			entries.ServiceAccounts[do.name] = imported
		}
	}
	writer := r.current.admin.Writer()
	if err := writer.Import(ctx, entries, r.options.AllowCleartext); err != nil {
		return err
	}
	for _, revision := range keysToDisable {
		if err := writer.ReviseServiceAccount(ctx, revision); err != nil {
			return err
		}
	}
	return nil
}

func mapSteps[Value any](steps []step, convert func(step) Value) []Value {
	values := make([]Value, len(steps))
	for i, planned := range steps {
		values[i] = convert(planned)
	}
	return values
}
