type Place = "localStorage" | "sessionStorage";

// A browser may refuse storage altogether; the console then only forgets sooner.

export function recall(place: Place, name: string): string | undefined {
  try {
    return window[place].getItem(`ordo.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(place: Place, name: string, value: string | undefined): void {
  try {
    if (value === undefined) window[place].removeItem(`ordo.${name}`);
    else window[place].setItem(`ordo.${name}`, value);
  } catch {
    // See above.
  }
}
