package backend

// minio is MinIO's history. Its last row is the last commit of the open-source server, which was never tagged.
func minio() history {
	return history{
		product: MinIO, parse: parseDate, compare: compareDates, example: "minio@2025-01-20",
		oldest: "2025-01-20",
		base: withMinIOAdmin(Traits{
			Catalog:    minioCatalog(),
			Evaluation: minioEvaluation(),
			Validation: minioValidation(),
			Calls:      minioCalls(),
			Builtins:   commonBuiltins(readActions),

			BucketPolicies: minioBucketPolicies(),
			SideEffects:    []SideEffect{resetsBucket(), overwritesVersion(), importsBucketPolicy(), unpacksAnywhere()},
		}),
		changes: []change{
			{"2025-04-03", all(acceptStarResource, checkUnpackedFiles, addRevokeRoute)},
			{"2025-09-06", all(checkHeadBucket, checkLegalHoldOfUpload)},
			{"2025-10-15", holdOwnPolicyToSelfService},
			{"2026-02-12", nil},
		},
	}
}
