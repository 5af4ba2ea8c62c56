import { ArrowDownTrayIcon } from "@heroicons/react/16/solid";
import { useMutation } from "@tanstack/react-query";
import { type Download, download } from "../api/download";
import { showError } from "../messages";

interface Props extends Download {
  label: string;
  /** Throws if the file would not hold what the page says. */
  check?(): Promise<void>;
}

export function DownloadButton({ label, check, ...file }: Props) {
  async function save() {
    await check?.();
    await download(file);
  }
  return <ExportButton label={label} save={save} />;
}

export function ExportButton({ label, save }: { label: string; save(): Promise<void> }) {
  const { mutate, isPending } = useMutation({ mutationFn: save, onError: (error) => showError(error) });
  return (
    <button type="button" className="button small" disabled={isPending} onClick={() => mutate()}>
      <ArrowDownTrayIcon className="muted" />
      {isPending ? "Exporting…" : label}
    </button>
  );
}
