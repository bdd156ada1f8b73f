package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Import writes many entries in one request, without looking first. A user or group without a Status only has its
// policies set, and nil Policies are left alone. It is not atomic: after an error, any part may have been written.
//
// It refuses a disabled key or group, which MinIO would switch on, and secrets on a connection that is not Confidential.
func (c *Client) Import(ctx context.Context, entries *iam.State, allowCleartext bool) error {
	dialect, err := c.Dialect(ctx)
	if err != nil {
		return err
	}
	holdsSecrets, holdsDisabled := len(entries.ServiceAccounts) > 0, false
	for _, user := range entries.Users {
		holdsSecrets = holdsSecrets || user.Status != ""
	}
	for _, group := range entries.Groups {
		holdsDisabled = holdsDisabled || group.Status == iam.Disabled
	}
	for _, key := range entries.ServiceAccounts {
		holdsDisabled = holdsDisabled || key.Status != iam.Enabled
	}
	if holdsDisabled && dialect == policy.MinIO {
		return iam.Errorf(iam.Unsupported, "MinIO would enable the disabled keys and groups of an import")
	}
	if err := c.checkConfidential(allowCleartext || !holdsSecrets); err != nil {
		return err
	}
	zipped, err := wire.WriteArchive(entries)
	if err != nil {
		return err
	}
	// Both answer 200 whatever failed. MinIO reports failures only on its second route, which early RustFS lacks.
	operation := wire.ImportIAMWithReport
	if dialect == policy.RustFS {
		operation.Path = wire.ImportIAM.Path
	}
	report, err := call(ctx, c, operation, nil, wire.Raw(zipped))
	if err != nil {
		return err
	}
	var failed []string
	for _, section := range slices.Sorted(maps.Keys(report.Failed)) {
		for _, entry := range report.Failed[section] {
			// MinIO sends {} for a reason.
			var reason string
			if json.Unmarshal(entry.Error, &reason) == nil && reason != "" {
				reason = ": " + reason
			}
			failed = append(failed, fmt.Sprintf("%s (%s%s)", entry.Name, section, reason))
		}
	}
	if len(failed) > 0 {
		return iam.Errorf(iam.Failed, "the server did not import %s", someOf(failed))
	}
	return nil
}

// PutServiceAccount creates exactly this key, without looking at its parent first.
func (c *Client) PutServiceAccount(ctx context.Context, key iam.ServiceAccount) error {
	encodedPolicy, err := c.encodeKeyPolicy(ctx, key.Policy)
	if err = cmp.Or(err, named("parent", key.ParentUser), named("access key", key.AccessKey), iam.CheckKeySecret(key.SecretKey)); err != nil {
		return err
	}
	if err := c.checkNoWiderThanCaller(ctx, key.Policy); err != nil {
		return err
	}
	// Every server makes a key enabled. One that must not work gets its real secret only as it is switched off.
	created := key
	if key.Status != iam.Enabled {
		created.Status, created.SecretKey = iam.Enabled, iam.NewSecret()
	}
	err = send(ctx, c, wire.AddServiceAccount, nil, wire.AddKeyRequest{
		Policy: encodedPolicy, TargetUser: key.ParentUser, AccessKey: key.AccessKey, SecretKey: created.SecretKey,
		Name: key.Name, Description: key.Description, Expiration: key.Expiration,
	})
	if err != nil || key.Status == iam.Enabled {
		return err
	}
	return c.ReviseServiceAccount(ctx, created, key)
}

// ReviseServiceAccount edits a key from what it is to what it should be. An empty SecretKey in after keeps the secret.
//
// RustFS 1.0.0-beta.8 lets nobody edit another user's key, not even root. There the key is imported over itself,
// if the connection is Confidential.
func (c *Client) ReviseServiceAccount(ctx context.Context, before, after iam.ServiceAccount) error {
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
	}
	if !sameTime(after.Expiration, before.Expiration) {
		update.Expiration, update.NeverExpire = after.Expiration, after.Expiration == nil
	}
	_, _, refusal := c.UpdateServiceAccount(ctx, after.AccessKey, update)
	if dialect, _ := c.Dialect(ctx); dialect != policy.RustFS || !errors.Is(refusal, iam.AccessDenied) || !c.Confidential() {
		return refusal
	}
	if err := c.checkNoWiderThanCaller(ctx, after.Policy); err != nil {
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
	err := c.Import(ctx, &iam.State{ServiceAccounts: map[string]iam.ServiceAccount{after.AccessKey: after}}, false)
	if errors.Is(err, iam.AccessDenied) {
		return refusal
	}
	return err
}

// CheckSignIn says whether the server accepts a user's or service account's secret. It needs no rights.
func (c *Client) CheckSignIn(ctx context.Context, accessKey, secretKey string) error {
	// The other identity shares the connections.
	other := &Client{config: c.config, endpoint: c.endpoint, signer: v4.NewSigner(), probing: c.probing, deriving: c.deriving}
	other.config.Credentials = credentials.NewStaticCredentialsProvider(accessKey, secretKey, "")
	other.dialect.Store(c.dialect.Load())
	_, err := other.identity(ctx)
	// A policy can refuse only a request whose signature was right.
	return unlessDenied(err)
}
