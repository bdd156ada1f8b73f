package identity

import (
	"context"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// reportExistingKey ends the command if the wanted key exists, unless a killed run made it and nobody got its secret.
func reportExistingKey(
	ctx context.Context, env *kit.Env, admin *client.Client, to *kit.Destination, wanted client.NewServiceAccount,
) (done bool, err error) {
	key, found, err := admin.ExistingServiceAccount(ctx, wanted)
	if !found {
		return false, err
	}
	if client.HasRunOut(key, env.Now()) {
		// RustFS keeps such a key for a while, and its access key is not free until then.
		return false, admin.RemoveServiceAccount(ctx, key.AccessKey)
	}
	saved, err := to.Open(kit.KeyOwner(key))
	if err != nil {
		return false, err
	}
	removed, err := to.RemoveOrphan(ctx, saved)
	switch {
	case err != nil:
		return false, err
	case removed:
		return reportExistingKey(ctx, env, admin, to, wanted)
	case saved.Staged.AccessKey != key.AccessKey || saved.Staged.Replaces != "":
	case saved.Held.AccessKey == key.AccessKey:
		to.Resume()
	default:
		// The killed run was given the secret, so its key stays.
		works, err := to.Works(ctx, saved.Staged)
		if err != nil {
			return false, err
		}
		if works {
			key.SecretKey = saved.Staged.SecretKey
			return true, deliverStagedKey(ctx, env.UI, to, key)
		}
	}
	return true, showExistingKey(ctx, env, to, key, wanted.Policy, saved.Held.AccessKey == key.AccessKey)
}

func deliverStagedKey(ctx context.Context, out *ui.Printer, to *kit.Destination, key iam.ServiceAccount) error {
	delivery := newKeyDelivery(out, to, key, false)
	if err := delivery.Prepare(ctx); err != nil {
		return err
	}
	return delivery.Deliver(ctx)
}

func showExistingKey(
	ctx context.Context,
	env *kit.Env,
	to *kit.Destination,
	key iam.ServiceAccount,
	wanted *policy.Document,
	isHeld bool,
) error {
	if !client.Works(key, env.Now()) {
		env.UI.Warn("the key %s is disabled, and stays so", key.AccessKey)
	} else {
		to.WarnUnlessHeld(isHeld, shell.CommandOn("service-account rotate", key.AccessKey))
	}
	if key.ImpliedPolicy != (wanted == nil) || !key.ImpliedPolicy && !policy.Equal(key.Policy, wanted) {
		env.UI.Warn(
			"the key %s keeps its policy, which is not this one; service-account update changes it",
			key.AccessKey,
		)
	}
	if !env.PrintsResult() {
		env.UI.Note("The key %s exists, so there are no new credentials.", key.AccessKey)
		return nil
	}
	return env.UI.Print(ctx, changedKey{ServiceAccount: key}, func() {
		env.UI.Done(false, "The key %s of %s exists, and was left alone.", key.AccessKey, key.ParentUser)
	})
}
