name: cudadoctor
description: Fails the job unless the CUDA stack really works, and annotates it with the cause.
inputs:
  profile:
    description: The profiles to prove, such as `full` or `simt torch`.
    required: true
  python:
    description: The interpreter, venv or conda folder to examine.
    default: python3
  config:
    description: A policy file, in place of pyproject.toml's.
    default: ""
  strict:
    description: Set to `true` to fail on warnings too.
    default: ""
runs:
  using: composite
  steps:
    # cudadoctor gets an environment of its own, so that the one under test is left as it is.
    - name: Install cudadoctor
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/cudadoctor"
        "$RUNNER_TEMP/cudadoctor/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check the CUDA stack
      shell: bash
      env:
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: |
        options=(--profile="$INPUT_PROFILE" --python="$INPUT_PYTHON" --format=github)
        if [ -n "$INPUT_CONFIG" ]; then options+=(--config="$INPUT_CONFIG"); fi
        case "${INPUT_STRICT,,}" in
          true) options+=(--strict) ;;
          false) options+=(--no-strict) ;;
          "") ;;
          *) echo "::error::strict must be true or false"; exit 2 ;;
        esac
        "$RUNNER_TEMP/cudadoctor/bin/cudadoctor" check "${options[@]}"
