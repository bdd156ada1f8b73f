package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// PutServiceAccount creates exactly this key, without looking at its parent first.
func (w Writer) PutServiceAccount(ctx context.Context, key iam.ServiceAccount) error {
	c := w.client
	encodedPolicy, err := c.encodeKeyPolicy(ctx, key.Policy)
	if err = cmp.Or(err, iam.CheckGiven("parent", key.ParentUser), iam.CheckGiven("access key", key.AccessKey),
		iam.CheckKeySecret(key.SecretKey)); err != nil {
		return err
	}
	if err := c.checkWithinCaller(ctx, key); err != nil {
		return err
	}
	target, err := c.keyTarget(ctx, key.ParentUser, key.LDAP)
	if err != nil {
		return err
	}
	// Every server makes a key enabled. One that must not work gets its real secret only as it is switched off.
	created := key
	if key.Status != iam.Enabled {
		created.Status, created.SecretKey = iam.Enabled, iam.NewSecret()
	}
	err = send(ctx, c, wire.AddServiceAccount, nil, wire.AddKeyRequest{
		Policy: encodedPolicy, TargetUser: target, AccessKey: key.AccessKey, SecretKey: created.SecretKey,
		Name: key.Name, Description: key.Description, Expiration: key.Expiration,
	})
	if err != nil || key.Status == iam.Enabled {
		return err
	}
	if err := c.Writer().ReviseServiceAccount(ctx, KeyRevision{created, key}); err != nil {
		// Left behind, it would pass for the real key. The first failure is the one to report.
		_ = c.RemoveServiceAccount(ctx, key.AccessKey)
		return err
	}
	return nil
}

// KeyRevision is a key as it is and as it should be. An empty SecretKey in After keeps the secret.
type KeyRevision struct{ Before, After iam.ServiceAccount }

func (r KeyRevision) update() KeyUpdate {
	before, after := r.Before, r.After
	var update KeyUpdate
	if after.Status != before.Status {
		update.Status = after.Status
	}
	if after.SecretKey != before.SecretKey {
		update.SecretKey = after.SecretKey
	}
	if after.Name != before.Name {
		update.Name = &after.Name
	}
	if after.Description != before.Description {
		update.Description = &after.Description
	}
	if !policy.Equal(after.Policy, before.Policy) {
		update.Policy, update.InheritPolicy = after.Policy, after.Policy == nil
		update.PolicyAsWritten = true
	}
	if !sameTime(after.Expiration, before.Expiration) {
		update.Expiration, update.NeverExpire = after.Expiration, after.Expiration == nil
	}
	return update
}

// ReviseServiceAccount edits a key.
//
// RustFS 1.0.0-beta.8 lets nobody edit another user's key, not even root. There the key is imported over itself,
// if the connection is Confidential.
func (w Writer) ReviseServiceAccount(ctx context.Context, revision KeyRevision) error {
	c := w.client
	after := revision.After
	sent, refusal := c.SendKeyUpdate(ctx, after.AccessKey, revision.update())
	if refusal == nil {
		_, refusal = sent.Confirm(ctx)
	}
	if !errors.Is(refusal, iam.AccessDenied) || !c.Confidential() {
		return refusal
	}
	server, err := c.traits(ctx)
	if err != nil || !server.Keys.OnlyOwnerMayEdit {
		return refusal
	}
	if err := c.checkEditWithinCaller(ctx, revision, revision.update()); err != nil {
		return err
	}
	if after.SecretKey == "" {
		state, err := c.exportedState(ctx, false)
		if err != nil {
			return refusal
		}
		if after.SecretKey = state.ServiceAccounts[after.AccessKey].SecretKey; after.SecretKey == "" {
			return noSuchKey(after.AccessKey)
		}
	}
	err = c.Writer().
		Import(ctx, &iam.State{ServiceAccounts: map[string]iam.ServiceAccount{after.AccessKey: after}}, false)
	if errors.Is(err, iam.AccessDenied) {
		return refusal
	}
	return err
}

// ReviseServiceAccounts edits many keys, and reads them all back in one export, which the caller must be permitted.
// On MinIO that saves the two key derivations that each ReviseServiceAccount takes.
func (w Writer) ReviseServiceAccounts(ctx context.Context, revisions []KeyRevision, allowCleartext bool) error {
	c := w.client
	server, err := c.traits(ctx)
	if err = cmp.Or(err, c.checkConfidential(allowCleartext)); err != nil {
		return err
	}
	sendErr := forEach(ctx, revisions, func(_ context.Context, _ int, revision KeyRevision) error {
		update := revision.update()
		own, err := c.encodeKeyPolicy(ctx, update.Policy)
		if err = cmp.Or(err, update.check(server), c.checkEditWithinCaller(ctx, revision, update)); err != nil {
			return err
		}
		if own == nil {
			// MinIO would take its absence for a wish to drop the policy.
			own = json.RawMessage(keepPolicy)
		}
		return send(ctx, c, wire.UpdateServiceAccount, byAccessKey(revision.After.AccessKey), update.request(own))
	})
	stored, err := c.exportedState(ctx, allowCleartext)
	if err != nil {
		return cmp.Or(sendErr, fmt.Errorf("the keys were updated, but could not be read back: %w", err))
	}
	return cmp.Or(forEach(ctx, revisions, func(_ context.Context, _ int, revision KeyRevision) (err error) {
		key := stored.ServiceAccounts[revision.After.AccessKey]
		if !sameKey(server, key, revision.After) && (sendErr == nil || !sameKey(server, key, revision.Before)) {
			_, err = c.confirmUpdate(ctx, server, revision.After, revision.update())
		}
		return err
	}), sendErr)
}
