import { chromium, ordoBinary } from "./programs";

export default function setup() {
  if (chromium) ordoBinary();
  else if (process.env.CI) throw new Error("The console's tests may not skip in CI, and there is no chromium on the PATH.");
}
