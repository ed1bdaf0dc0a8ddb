# Copy this to .github/workflows/nightly.yml. It expects, in your repository:
#
#   keelhaul/known.toml    failures that are expected; it may be empty
#   keelhaul/lab/          scenarios for the lab
#   keelhaul/cloud/        scenarios for the VMs, named apart from the lab's
#   keelhaul/terraform/    VMs with cloud-init. It takes `public_key`, and outputs `hosts`: a list of USER@ADDRESS
#
# and the variable KEELHAUL_REPOSITORY, with the OWNER/NAME to build keelhaul from.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read

concurrency: keelhaul-nightly

jobs:
  build:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.KEELHAUL_REPOSITORY }}
      - run: cp "$(scripts/release)" keelhaul.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: keelhaul
          path: keelhaul.tar.gz
          retention-days: 1

  lab:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:bookworm
      options: --privileged
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: keelhaul
      - name: Set up
        run: |
          mkdir /opt/keelhaul && tar -xf keelhaul.tar.gz -C /opt/keelhaul --strip-components 1
          /opt/keelhaul/scripts/setup --servers
      - name: Run
        # Verdicts are judged in the last job, against the earlier nights. Only bad input ends this one.
        run: |
          /opt/keelhaul/keelhaul run keelhaul/lab --keep-going --repeat 2 --shard ${{ matrix.shard }}/2 || [ $? != 254 ]
          rm -f results/*/latest
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-lab-${{ matrix.shard }}
          path: results
          retention-days: 1
          if-no-files-found: error

  cloud:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    # Add your provider's credentials here.
    env:
      TF_INPUT: "0"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: keelhaul
      - uses: hashicorp/setup-terraform@v4
        with:
          terraform_wrapper: false
      - name: Set up
        run: |
          mkdir "$RUNNER_TEMP/keelhaul" && tar -xf keelhaul.tar.gz -C "$RUNNER_TEMP/keelhaul" --strip-components 1
          echo "$RUNNER_TEMP/keelhaul" >>"$GITHUB_PATH"
          # Set-up also checks that a lab could be made.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          "$RUNNER_TEMP/keelhaul/scripts/setup" --servers
          mkdir -p ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
          echo "TF_VAR_public_key=$(cat ~/.ssh/id_ed25519.pub)" >>"$GITHUB_ENV"
      - name: Make the VMs
        timeout-minutes: 20
        run: |
          terraform -chdir=keelhaul/terraform init
          terraform -chdir=keelhaul/terraform apply -auto-approve
          terraform -chdir=keelhaul/terraform output -json hosts | jq -r '.[]' >hosts.txt
          while read -r host; do
            until ssh -n -o StrictHostKeyChecking=accept-new -o ConnectTimeout=5 "$host" true; do sleep 5; done
            # 2 means that it finished, with warnings.
            ssh -n "$host" 'sudo cloud-init status --wait || [ $? = 2 ]'
          done <hosts.txt
      - name: Run
        timeout-minutes: 100
        run: keelhaul run keelhaul/cloud --hosts hosts.txt --keep-going || [ $? != 254 ]
      - name: Clean up
        if: always()
        timeout-minutes: 25
        run: |
          rm -f results/*/latest
          [ ! -s hosts.txt ] || timeout 120 keelhaul cleanup --hosts hosts.txt --force || true
          terraform -chdir=keelhaul/terraform destroy -auto-approve
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-cloud
          path: results
          retention-days: 1
          if-no-files-found: error

  report:
    needs: [build, lab, cloud]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: keelhaul
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: results/${{ github.run_id }}
      - name: Restore the earlier nights
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=summaries" --jq '[.artifacts[] | select(.expired | not)][0].workflow_run.id // empty')
          [ -z "$run" ] || { gh run download "$run" --name summaries && mkdir -p results && tar -xf summaries.tar.gz -C results --skip-old-files; }
      - name: Report
        id: report
        run: |
          mkdir -p tool results && tar -xf keelhaul.tar.gz -C tool --strip-components 1
          status=0
          tool/keelhaul report results --known keelhaul/known.toml || status=$?
          echo "status=$status" >>"$GITHUB_OUTPUT"
          cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
          (cd results && find . -name summary.json -mtime -60 -print0 | tar -czf ../summaries.tar.gz --null -T -)
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: summaries
          path: summaries.tar.gz
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: results
          path: results
          retention-days: 14
      - name: Tell failures from harness trouble
        env:
          STATUS: ${{ steps.report.outputs.status }}
          TROUBLE: ${{ contains(needs.*.result, 'failure') }}
        run: |
          if [ "$STATUS" = 1 ] && grep -q '^| \*\*new\*\*' results/summary.md; then
            echo "::error title=New failure::A system failed in a way that it did not the night before."
          elif [ "$STATUS" = 1 ]; then
            echo "::error title=Still failing::Nothing is new. Fix it, or list it in known.toml."
          elif [ "$TROUBLE" = true ] || [ "$STATUS" -ge 130 ]; then
            echo "::error title=Harness trouble::Some runs could not be carried out. This says nothing of the systems."
          elif [ "$STATUS" = 2 ]; then
            echo "::warning title=Undecided::A run did not show enough to pass, or a known failure is gone."
            exit 0
          else
            exit 0
          fi
          exit 1
